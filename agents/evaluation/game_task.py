"""The task of playing deals, and the check that a resumed file was begun by the same agent."""

import dataclasses
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

from solitaire_env import Move
from solitaire_env.engine.checks import InputError

from ..results.replay import UNFINISHED
from ..results.summary import Evaluation, PlayedGames
from ..storage.deals import Deal, Deals
from ..storage.journal import Line
from ..storage.lines import IncompleteFileError
from ..storage.results import UNCHECKED, GameRecord, Header, game_line, header_line, read_results
from ..storage.runs import TRAINING_DETAILS
from ..storage.upgrade import details_not_recorded
from .runner import RunOptions, Task, run_task

_CHECKED_GAMES = 4
_CHECKED_MOVES = 32
_CHECKED_REPLIES = 4  # A language model's replies cost money, and a whole game may take only ten.


class PlayGames(Protocol):
    def __call__(self, deals: Sequence[Deal], /, stop: int | None = None) -> Iterator[tuple[int, GameRecord]]:
        """Play deals as `finish_games` does."""


def run_games(header: Header, deals: Deals, play: PlayGames, batch_size: int, run: RunOptions) -> Evaluation:
    start = time.monotonic()
    played = PlayedGames(header, deals, None if run.out is None else Path(run.out).absolute())
    run_task(_GameTask(played, play, batch_size, run.check_agent), run)
    return Evaluation(played, time.monotonic() - start)


class _GameTask(Task[GameRecord]):
    def __init__(self, played: PlayedGames, play: PlayGames, batch_size: int, check_agent: bool) -> None:
        self.title = played.header.agent or "solver"
        self.keys = played.deals
        self.batch_size = batch_size
        self.play = self._play_games = play
        self.encode = game_line
        self._played = played
        self._check_agent = check_agent

    def header(self) -> Line:
        return header_line(self._played.header)

    def read(self, path: Path) -> tuple[int | None, Iterator[GameRecord]]:
        stored, records = read_results(path)
        _check_same_settings(path, stored, self._played.header)
        return stored.deals, records

    def key_of(self, record: GameRecord) -> Deal:
        return record.deal

    def add(self, index: int, record: GameRecord) -> None:
        self._played.add(index, record)

    def status(self) -> str:
        outcomes = self._played.outcomes
        return f"{outcomes.total():,} deals, {outcomes['won'] / outcomes.total():.1%} won"

    def continue_from(self, path: Path, adds_records: bool) -> None:
        header = self._played.header
        old, records = read_results(path)
        first_games: list[GameRecord] = []
        with suppress(IncompleteFileError):
            first_games.extend(islice(records, _CHECKED_GAMES))
        is_checked = header.agent is None or not first_games
        if not is_checked and self._check_agent:
            is_checked = _repeats_stored_moves(path, first_games, self._play_games)
        details = dict(header.details)
        if old.details.get(UNCHECKED) or (adds_records and not is_checked):
            details[UNCHECKED] = True
        self._played.header = dataclasses.replace(header, details=details, versions=old.versions)


def _check_same_settings(path: Path, old: Header, new: Header) -> None:
    ignored = (*TRAINING_DETAILS, UNCHECKED, *details_not_recorded(old.details, new.details))

    def settings(header: Header) -> dict[str, Any]:
        details = {key: item for key, item in header.details.items() if key not in ignored}
        return header.to_dict() | {"details": details, "deals": None}

    stored = settings(old)
    for key, requested in settings(new).items():
        if requested != stored[key]:
            raise InputError(f"cannot resume {path}: its {key} is {stored[key]}, not {requested}")


def _repeats_stored_moves(path: Path, stored: Sequence[GameRecord], play: PlayGames) -> bool:
    """Check that the agent repeats the first moves of some stored games.

    Returns:
        True if it does. False, with a warning, if the agent is not reproducible, so that the check is
            impossible.

    Raises:
        InputError: The agent is reproducible and plays other moves.
    """
    deals = [record.deal for record in stored]
    stop = _CHECKED_REPLIES if any(record.replies for record in stored) else _CHECKED_MOVES
    together = [record for _, record in sorted(play(deals, stop))]
    if all(map(_matches_stored, together, stored)):
        return True
    alone = (record for deal in deals for _, record in play([deal], stop))
    if all(first == second for first, second in zip(together, alone, strict=True)):
        raise InputError(
            f"cannot resume {path}: this agent plays its first games differently, so it is not the agent "
            "that started the file. To resume anyway, pass `check_agent=False`"
        )
    warnings.warn(
        f"the agent does not repeat its own games, so it cannot be confirmed that it started {path}",
        stacklevel=2,
    )
    return False


def _matches_stored(played: GameRecord, stored: GameRecord) -> bool:
    """Whether `played`, which may have been stopped early, agrees with `stored`."""
    length = len(played.moves) if played.outcome == UNFINISHED else None
    return list(map(Move.parse, played.moves)) == list(map(Move.parse, stored.moves[:length]))
