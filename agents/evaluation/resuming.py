"""Resuming a result file: checking that the same agent began it, and reading the games that it has."""

import dataclasses
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from solitaire_env import Move
from solitaire_env.engine.checks import InputError

from ..storage.files import digest_of
from ..storage.lines import TornFileError
from ..storage.results import UNCHECKED, VEC_WRAPPERS, GameRecord, Header, read_results
from ..storage.runs import TRAINING_DETAILS
from ..storage.writer import Finished, StoredGames, extension_path
from .deals import Deals
from .games import UNFINISHED, Play, name_deal
from .summary import Evaluation

_CHECKED_GAMES = 4
_CHECKED_MOVES = 32
_CHECKED_REPLIES = 4  # A language model's replies cost money, and a whole game may take only ten.
_NOT_COMPARED = (*TRAINING_DETAILS, UNCHECKED)
_COMPARED_IF_IN_BOTH = ("weights", VEC_WRAPPERS)  # Earlier releases did not always record these.
_NO_WEIGHTS = digest_of([])  # Release 1.1.0 recorded this digest for every model without torch weights.


def resume(
    out: Path, header: Header, deals: Deals, play: Play, check_agent: bool
) -> tuple[Evaluation, StoredGames]:
    """The evaluation of the games in `out` before its first gap, and all the games that it stores."""
    old, _ = read_results(out)
    _check_same_settings(out, old, header)
    count = sum(1 for _ in _whole_games(out))
    is_finished = count == old.deals
    is_extension = is_finished and len(deals) > count
    source = extension_path(out) if is_extension and _has_extension(out, header) else out
    if source != out:
        old, _ = read_results(source)

    evaluation = Evaluation(header, deals)
    after_gap: Finished = {}
    asked = enumerate(deals)
    for number, record in enumerate(_whole_games(source)):
        place = next((place for place, deal in asked if deal == record.deal), None)
        if place == number:
            evaluation._add(record)
        elif place is None or (is_finished and number < count):
            raise InputError(
                f"cannot resume {source}: it has {name_deal(record.deal)}, which is not asked for there"
            )
        else:
            after_gap[place] = record

    stored = evaluation.deals + len(after_gap)
    is_checked = header.agent is None or not stored or (check_agent and _plays_alike(out, play))
    adds_games = stored < len(deals)
    marks = {UNCHECKED: True} if old.details.get(UNCHECKED) or (adds_games and not is_checked) else {}
    evaluation._header = dataclasses.replace(header, details=header.details | marks, versions=old.versions)
    return evaluation, StoredGames(source, evaluation.deals, after_gap, is_extension)


def _whole_games(path: Path) -> Iterator[GameRecord]:
    """A file's games, without any last one that was only partly written."""
    with suppress(TornFileError):
        yield from read_results(path)[1]


def _check_same_settings(out: Path, old: Header, new: Header) -> None:
    ignored = [key for key in _COMPARED_IF_IN_BOTH if key not in old.details or key not in new.details]
    if old.details.get("weights") == _NO_WEIGHTS:
        ignored.append("weights")

    def settings(header: Header) -> dict[str, Any]:
        details = {key: item for key, item in header.details.items() if key not in (*ignored, *_NOT_COMPARED)}
        return header.to_dict() | {"details": details, "deals": None}

    theirs, ours = settings(old), settings(new)
    for key in ours:
        if ours[key] != theirs[key]:
            raise InputError(f"cannot resume {out}: its {key} is {theirs[key]}, not {ours[key]}")


def _has_extension(out: Path, header: Header) -> bool:
    """Whether there is an unfinished extension of `out`, rather than one of a file that `out` replaced."""
    extension = extension_path(out)
    try:
        _check_same_settings(extension, read_results(extension)[0], header)
        extended = _whole_games(extension)
        return all(record == next(extended, None) for record in _whole_games(out))
    except (FileNotFoundError, InputError):
        return False


def _plays_alike(out: Path, play: Play) -> bool:
    """Whether the agent repeats the first moves of the first games. Raises if it is another agent.

    The result is False for an agent that does not repeat even its own moves, since it cannot be recognised.
    """
    stored = list(islice(_whole_games(out), _CHECKED_GAMES))
    deals = [record.deal for record in stored]
    stop = _CHECKED_REPLIES if any(record.replies for record in stored) else _CHECKED_MOVES
    together = [record for _, record in sorted(play(deals, stop))]
    if all(map(_begins, together, stored)):
        return True
    alone = (record for deal in deals for _, record in play([deal], stop))
    if all(first == second for first, second in zip(together, alone, strict=True)):
        raise InputError(
            f"cannot resume {out}: this agent plays its first games differently, so it is another. "
            "To resume in spite of that, pass check_agent=False (--no-check-agent)"
        )
    warnings.warn(
        f"the agent does not repeat its own games, so nothing shows that it began {out}", stacklevel=2
    )
    return False


def _begins(played: GameRecord, stored: GameRecord) -> bool:
    """Whether `played`, which may have been stopped early, agrees with `stored`."""
    length = len(played.moves) if played.outcome == UNFINISHED else None
    return _parsed(played.moves) == _parsed(stored.moves[:length])


def _parsed(moves: Sequence[str]) -> list[Move]:
    return list(map(Move.parse, moves))
