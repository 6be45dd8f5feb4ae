"""Playing recorded games again, through the ordinary environment."""

import dataclasses
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from solitaire_env import Game, IllegalMoveError, Move, SolitaireEnv
from solitaire_env.engine.checks import InputError
from solitaire_env.envs.options import step_limit

from ..storage.files import StrPath
from ..storage.results import RESIGNED, EnvConfig, GameRecord, Header, read_results
from .games import UNFINISHED, name_deal, new_game, outcome_of
from .summary import Evaluation, summarise

_FAULTS_SHOWN = 20

Step = tuple[int, Any, float, bool, dict[str, Any]]
"""The action (−1 at the reset), observation, reward, whether the game terminated, and info."""


class Audit(NamedTuple):
    """What replaying a result file found."""

    evaluation: Evaluation
    """The figures that the file claims."""
    fault_count: int
    faults: list[str]
    """The first 20 faults, in words."""
    notes: list[str]
    """What a reader should know that is not a fault."""


class OffMenuError(IllegalMoveError):
    """A move that the rules allow and the menu leaves out."""


class Replayer:
    def __init__(self, config: EnvConfig) -> None:
        options: dict[str, Any] = dataclasses.asdict(config.options) | {"on_illegal": "raise"}
        self.env = SolitaireEnv(config.rules, **options)
        self._menu_size = config.options.menu_size
        self._actions = {} if self._menu_size else _by_text(self.env.moves)

    def steps(self, record: GameRecord) -> Iterator[Step]:
        """Replay a game. A move that the mask does not offer raises `IllegalMoveError`."""
        observation, info = self.env.reset(options=record.reset_options)
        yield -1, observation, 0.0, (terminated := False), info
        for number, text in enumerate(record.moves, start=1):
            try:
                if terminated:
                    raise IllegalMoveError("the game is already over")
                action = self._actions.get(str(text))
                action = self._action_of(text) if action is None else action
                observation, reward, terminated, _, info = self.env.step(action)
            except IllegalMoveError as error:
                raise type(error)(f"{name_deal(record.deal)}, move {number}: {error}") from None
            yield action, observation, reward, terminated, info

    def _action_of(self, text: str) -> int:
        move, actions = Move.parse(text), self._actions or _by_text(self.env.moves)
        if str(move) not in actions:
            self.env.game.play(move)  # raises, with the reason, if the rules forbid it
            raise OffMenuError(f"{move} is not on the menu of {self._menu_size} rows")
        return actions[str(move)]


def _by_text(moves: Sequence[Move]) -> dict[str, int]:
    """Each move's first action: a short menu repeats its rows."""
    return {str(move): action for action, move in reversed(list(enumerate(moves)))}


def check_results(path: StrPath) -> Audit:
    """Replay every game of a result file through the rules, and confirm each outcome and the set of deals."""
    header, records = read_results(Path(path))
    replayer, count = Replayer(header.env), 0
    faults: list[str] = []

    def replayed() -> Iterator[GameRecord]:
        nonlocal count
        for record in records:
            if fault := fault_in(header, replayer, record):
                count += 1
                faults.extend([fault] * (count <= _FAULTS_SHOWN))
            yield record

    evaluation = summarise(path, header, replayed())
    _, _, unfair, notes = evaluation._selection
    if unfair:
        count, faults = count + 1, [unfair, *faults][:_FAULTS_SHOWN]
    if evaluation.outcomes.get("unwinnable"):
        notes = [*notes, "a replay cannot confirm 'unwinnable'; solve those deals again to repeat the proof"]
    return Audit(evaluation, count, faults, notes)


def replay_game(
    path: StrPath, deal: int | None = None, *, index: int | None = None
) -> list[tuple[Game, Move | None]]:
    """Each position of one recorded game, with the move that led to it.

    Args:
        path: A result file.
        deal: The game's deal number. The default is the first game that was won, or else the first.
        index: In place of `deal`, the game's place in the file, from 0.
    """
    header, records = read_results(Path(path))
    record = find_game(path, records, deal, index)
    game = new_game(header.env.rules, record.deal)
    positions: list[tuple[Game, Move | None]] = [(game.copy(), None)]
    for text in record.moves:
        game.play(text)
        positions.append((game.copy(), Move.parse(text)))
    return positions


def find_game(
    path: StrPath, records: Iterator[GameRecord], deal: int | None, index: int | None
) -> GameRecord:
    """The game that `replay_game` describes, among the `records` of the file at `path`."""
    if deal is not None and index is not None:
        raise InputError("choose the game by its deal or by its index, not both")
    if deal is not None or index is not None:
        found = next((record for n, record in enumerate(records) if n == index or record.deal == deal), None)
    elif found := next(records, None):
        found = next((record for record in chain([found], records) if record.outcome == "won"), found)
    if found is None:
        missing = f"deal {deal!r} is not in it" if deal is not None else f"none has the index {index or 0!r}"
        raise InputError(f"{path} has no such game: {missing}")
    return found


def fault_in(header: Header, replayer: Replayer, record: GameRecord) -> str | None:
    name, limit = name_deal(record.deal), header.env.max_episode_steps
    if len(record.moves) > step_limit(limit):
        return f"{name} has {len(record.moves):,} moves, past the limit of {limit:,}"
    try:
        [(*_, terminated, info)] = deque(replayer.steps(record), maxlen=1)
    except IllegalMoveError as error:
        return str(error)
    ended = terminated or len(record.moves) == limit
    early_end = RESIGNED if header.is_wrapped else UNFINISHED
    outcome = outcome_of(replayer.env.game, terminated) if ended else early_end
    unproved = header.agent is None and "won" not in (outcome, record.outcome)
    if outcome != record.outcome and not unproved:
        return f"{name} is recorded as {record.outcome}, and replays as {outcome}"
    if record.foundation_cards not in (None, info["foundation_cards"]):
        return f"{name} claims {record.foundation_cards} foundation cards, not {info['foundation_cards']}"
    return None
