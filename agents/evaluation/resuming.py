"""Resuming a result file: checking that the same agent started it, and reading its games."""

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
from ..storage.lines import IncompleteFileError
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
    """Check that `out` can be resumed.

    Returns:
        The evaluation of the games before the first missing one, and all the stored games.
    """
    old, _ = read_results(out)
    _check_same_settings(out, old, header)
    count = sum(1 for _ in _complete_games(out))
    is_finished = count == old.deals
    is_extension = is_finished and len(deals) > count
    source = out
    if is_extension and _has_extension(out, header):
        source = extension_path(out)
        old, _ = read_results(source)

    evaluation = Evaluation(header, deals)
    after_gap: Finished = {}
    requested = enumerate(deals)  # Each search below continues where the previous one stopped.
    for number, record in enumerate(_complete_games(source)):
        index = next((index for index, deal in requested if deal == record.deal), None)
        if index == number:
            evaluation._add(record)
        elif index is None or (is_finished and number < count):
            raise InputError(
                f"cannot resume {source}: it has {name_deal(record.deal)}, which is not requested "
                "at that position"
            )
        else:
            after_gap[index] = record

    stored = evaluation.deals + len(after_gap)
    needs_check = header.agent is not None and stored > 0
    is_checked = not needs_check or (check_agent and _repeats_stored_moves(out, play))
    adds_games = stored < len(deals)
    details = dict(header.details)
    if old.details.get(UNCHECKED) or (adds_games and not is_checked):
        details[UNCHECKED] = True
    evaluation._header = dataclasses.replace(header, details=details, versions=old.versions)
    return evaluation, StoredGames(source, evaluation.deals, after_gap, is_extension)


def _complete_games(path: Path) -> Iterator[GameRecord]:
    """Yield a file's games, except a last game that was only partly written."""
    with suppress(IncompleteFileError):
        yield from read_results(path)[1]


def _check_same_settings(out: Path, old: Header, new: Header) -> None:
    ignored = [key for key in _COMPARED_IF_IN_BOTH if key not in old.details or key not in new.details]
    if old.details.get("weights") == _NO_WEIGHTS:
        ignored.append("weights")

    def settings(header: Header) -> dict[str, Any]:
        details = {key: item for key, item in header.details.items() if key not in (*ignored, *_NOT_COMPARED)}
        return header.to_dict() | {"details": details, "deals": None}

    stored = settings(old)
    for key, requested in settings(new).items():
        if requested != stored[key]:
            raise InputError(f"cannot resume {out}: its {key} is {stored[key]}, not {requested}")


def _has_extension(out: Path, header: Header) -> bool:
    """Whether an unfinished extension of `out` exists. An extension of an earlier file there is ignored."""
    extension = extension_path(out)
    try:
        _check_same_settings(extension, read_results(extension)[0], header)
        extended = _complete_games(extension)
        return all(record == next(extended, None) for record in _complete_games(out))
    except (FileNotFoundError, InputError):
        return False


def _repeats_stored_moves(out: Path, play: Play) -> bool:
    """Check that the agent repeats the first moves of the first stored games.

    Returns:
        True if it does. False, with a warning, if the agent is not reproducible, so that the check is
            impossible.

    Raises:
        InputError: The agent is reproducible and plays other moves.
    """
    stored = list(islice(_complete_games(out), _CHECKED_GAMES))
    deals = [record.deal for record in stored]
    stop = _CHECKED_REPLIES if any(record.replies for record in stored) else _CHECKED_MOVES
    together = [record for _, record in sorted(play(deals, stop))]
    if all(map(_matches_stored, together, stored)):
        return True
    alone = (record for deal in deals for _, record in play([deal], stop))
    if all(first == second for first, second in zip(together, alone, strict=True)):
        raise InputError(
            f"cannot resume {out}: this agent plays its first games differently, so it is not the agent "
            "that started the file. To resume anyway, pass check_agent=False (--no-check-agent)"
        )
    warnings.warn(
        f"the agent does not repeat its own games, so it cannot be confirmed that it started {out}",
        stacklevel=2,
    )
    return False


def _matches_stored(played: GameRecord, stored: GameRecord) -> bool:
    """Whether `played`, which may have been stopped early, agrees with `stored`."""
    length = len(played.moves) if played.outcome == UNFINISHED else None
    return _parsed(played.moves) == _parsed(stored.moves[:length])


def _parsed(moves: Sequence[str]) -> list[Move]:
    return list(map(Move.parse, moves))
