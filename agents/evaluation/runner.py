"""Spreading deals over workers, and streaming their games to a file. Agents and the solver share this."""

import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import islice
from math import ceil
from pathlib import Path
from typing import NamedTuple

from solitaire_env import Move
from solitaire_env.engine.checks import InputError

from ..storage.decks import Deal
from ..storage.files import StrPath, locked_resumable, replacing, write_atomically
from ..storage.lines import TornFileError
from ..storage.results import GameRecord, Header, encode_header, encode_records, read_results
from ..storage.runs import TRAINING_DETAILS
from ..terminal import progress_bar
from ..workers import open_pool
from .deals import Deals
from .games import name_deal
from .summary import Evaluation

Play = Callable[[Sequence[Deal]], list[GameRecord]]

_PLAYED_AGAIN = 8  # games, to recognise an agent that has no weights
_COPIED_AT_ONCE = 500
_FEWEST_BATCHES = 8  # so that a short run still keeps several workers busy


class RunOptions(NamedTuple):
    """Where games are played, and where they go. `evaluate_agent` explains each."""

    workers: int
    ray: str | None
    progress: bool
    out: StrPath | None = None
    resume: bool = False
    overwrite: bool = False


def run_games(header: Header, deals: Deals, play: Play, size: int, run: RunOptions) -> Evaluation:
    """Play `deals` in batches of `size`."""
    start, evaluation, remaining = time.monotonic(), Evaluation(header, deals), iter(deals)
    out = _check_out(run)
    if run.workers != 1 or run.ray:
        size = min(size, ceil(len(deals) / _FEWEST_BATCHES))
    with ExitStack() as stack:
        pool, file = stack.enter_context(open_pool(run.workers, run.ray)), None
        if out:
            stack.enter_context(locked_resumable(out))
        if out and out.exists() and not (run.resume or run.overwrite):
            raise FileExistsError(f"{out} exists; use --resume, --overwrite or another --out")
        resuming = bool(out and run.resume and out.exists() and out.stat().st_size)
        if out and resuming:
            _check_same_agent(out, header, play)
            _recover(out, header, remaining, evaluation)
        show = stack.enter_context(progress_bar(evaluation.name, run.progress))
        for records in pool(play, iter(lambda: list(islice(remaining, size)), [])):
            if out and not file:
                if not resuming:  # only now, so that an agent that fails at once costs no old file
                    write_atomically(out, encode_header(header, out))
                file = stack.enter_context(out.open("ab"))
            if out and file:
                file.write(encode_records(records, out))
                file.flush()
            for record in records:
                evaluation._add(record)
            show(evaluation.deals / len(deals), f"{evaluation.deals:,} deals, {evaluation.win_rate:.1%} won")
    evaluation.seconds = time.monotonic() - start
    return evaluation


def _check_out(run: RunOptions) -> Path | None:
    out = None if run.out is None else Path(run.out)
    if run.resume and (out is None or run.overwrite):
        raise InputError("to resume, give the result file as --out, and not --overwrite")
    if out and out.exists() and not out.is_file():
        raise InputError(f"{out} is not a plain file")
    return out


def _check_same_agent(out: Path, header: Header, play: Play) -> None:
    """Raise unless `out` was begun as `header` says, and by the same weights or an agent that plays alike."""
    old, records = read_results(out)
    theirs, ours = old.to_dict(), header.to_dict()
    if not (weighed := "weights" in old.details):
        ours["details"] = {key: value for key, value in header.details.items() if key != "weights"}
    for side in (theirs, ours):
        side["details"] = {key: item for key, item in side["details"].items() if key not in TRAINING_DETAILS}
    for key in ours:
        if key != "deals" and ours[key] != theirs[key]:
            raise InputError(f"cannot resume {out}: its {key} is {theirs[key]}, not {ours[key]}")
    stored: list[GameRecord] = []
    with suppress(TornFileError):
        stored.extend(islice(records, 0 if weighed or header.agent is None else _PLAYED_AGAIN))
    deals = [record.deal for record in stored]
    if not deals or (moves := _moves(play(deals))) == _moves(stored):
        return
    if moves == _moves(record for deal in deals for record in play([deal])):
        raise InputError(
            f"cannot resume {out}: this agent plays its first games differently, so it is another"
        )
    warnings.warn(
        f"the agent does not repeat its own games, so nothing shows that it began {out}", stacklevel=2
    )


def _moves(records: Iterable[GameRecord]) -> list[list[Move]]:
    return [list(map(Move.parse, record.moves)) for record in records]


def _recover(out: Path, header: Header, remaining: Iterator[Deal], evaluation: Evaluation) -> None:
    """Count the whole games of an interrupted run, and rewrite its file without any torn end."""
    _, records = read_results(out)
    with replacing(out) as file:
        file.write(encode_header(header, out))
        kept: list[GameRecord] = []
        with suppress(TornFileError):
            for record in records:
                if record.deal != next(remaining, None):
                    raise InputError(
                        f"cannot resume {out}: it has {name_deal(record.deal)}, which is not asked for there"
                    )
                evaluation._add(record)
                kept.append(record)
                if len(kept) == _COPIED_AT_ONCE:
                    file.write(encode_records(kept, out))
                    kept.clear()
        file.write(encode_records(kept, out))
