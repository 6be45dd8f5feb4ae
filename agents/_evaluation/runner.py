"""Spreading deals over workers, and streaming their games to a file. Agents and the solver share this."""

import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import islice
from math import ceil
from pathlib import Path

from solitaire_env import Move
from solitaire_env.engine._checks import InputError

from .._files import StrPath, owning_resumable, replacing, write_atomically
from .._progress import progress_bar
from .._workers import open_pool
from .deals import Deal, Deals
from .games import Record, name_deal
from .lines import TornFileError
from .result_file import Header, encode_header, encode_records, read_results
from .summary import Evaluation

Play = Callable[[Sequence[Deal]], list[Record]]

_PLAYED_AGAIN = 8  # games, to recognise an agent that has no weights
_COPIED_AT_ONCE = 500
_FEWEST_BATCHES = 8  # so that a short run still keeps several workers busy


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Where games are played, and where they go."""

    batch_size: int
    workers: int = 1
    ray: str | None = None
    out: StrPath | None = None
    resume: bool = False
    overwrite: bool = False
    progress: bool = False


def run_games(header: Header, deals: Deals, play: Play, plan: Plan) -> Evaluation:
    start, evaluation, remaining = time.monotonic(), Evaluation(header, deals), iter(deals)
    out, size = _check_out(plan), plan.batch_size
    if plan.workers != 1 or plan.ray:
        size = min(size, ceil(len(deals) / _FEWEST_BATCHES))
    with ExitStack() as stack:
        pool, file = stack.enter_context(open_pool(plan.workers, plan.ray)), None
        if out:
            stack.enter_context(owning_resumable(out))
        if out and out.exists() and not (plan.resume or plan.overwrite):
            raise FileExistsError(f"{out} exists; use --resume, --overwrite or another --out")
        resuming = bool(out and plan.resume and out.exists() and out.stat().st_size)
        if out and resuming:
            _check_same_agent(out, header, play)
            _recover(out, header, remaining, evaluation)
        show = stack.enter_context(progress_bar(evaluation.name, plan.progress))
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


def _check_out(plan: Plan) -> Path | None:
    out = None if plan.out is None else Path(plan.out)
    if plan.resume and (out is None or plan.overwrite):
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
    for key in ours:
        if key != "deals" and ours[key] != theirs[key]:
            raise InputError(f"cannot resume {out}: its {key} is {theirs[key]}, not {ours[key]}")
    stored: list[Record] = []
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


def _moves(records: Iterable[Record]) -> list[list[Move]]:
    return [list(map(Move.parse, record.moves)) for record in records]


def _recover(out: Path, header: Header, remaining: Iterator[Deal], evaluation: Evaluation) -> None:
    """Count the whole games of an interrupted run, and rewrite its file without any torn end."""
    _, records = read_results(out)
    with replacing(out) as file:
        file.write(encode_header(header, out))
        kept: list[Record] = []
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
