"""Replaying recorded games through `SolitaireEnv`, to check them or to show them."""

import dataclasses
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from solitaire_env import Game, IllegalMoveError, Move, Rules, SolitaireEnv
from solitaire_env.core.options import step_limit
from solitaire_env.engine.checks import InputError

from ..storage.deals import Deal, name_deal
from ..storage.files import StrPath
from ..storage.results import RESIGNED, EnvConfig, GameRecord, Header, read_results
from .selection import examine
from .summary import Evaluation, evaluation_of

UNFINISHED = "unfinished"
"""The outcome of a game that was stopped before its end. It is never stored."""
_FAULTS_SHOWN = 20

ReplayedStep = tuple[int, Any, float, bool, dict[str, Any]]
"""The action (−1 at the reset), observation, reward, whether the game terminated, and info."""


class Audit(NamedTuple):
    """The result of `check_results`.

    Attributes:
        evaluation: The results as the file states them.
        fault_count: The number of faults. It is 0 if the file passes the audit.
        faults: Descriptions of the first 20 faults.
        notes: Caveats that are not faults, such as that the user selected the deals.
    """

    evaluation: Evaluation
    fault_count: int
    faults: list[str]
    notes: list[str]


class OffMenuError(IllegalMoveError):
    """A move is legal, but the menu does not list it."""


def new_game(rules: Rules, deal: Deal | Game) -> Game:
    if isinstance(deal, Game):
        return deal.copy()
    return Game(rules, deal=deal) if isinstance(deal, int) else Game(rules, deck=deal)


def outcome_of(game: Game, terminated: bool) -> str:
    """Return the outcome of a game whose episode has ended, as result files name it."""
    if not terminated:
        return "truncated"
    if game.won:
        return "won"
    return "stalled" if game.legal_moves() else "lost"


class Replayer:
    """Replays games in one env that has the options that they were played with."""

    def __init__(self, config: EnvConfig) -> None:
        options: dict[str, Any] = dataclasses.asdict(config.options) | {"on_illegal": "raise"}
        self.env = SolitaireEnv(config.rules, **options)
        self._menu_size = config.options.menu_size
        # A menu's actions change at every step, so they cannot be looked up in advance.
        self._actions = {} if self._menu_size else _actions_by_notation(self.env.moves)

    def steps(self, record: GameRecord) -> Iterator[ReplayedStep]:
        """Replay a game. A move that the mask does not allow raises `IllegalMoveError`."""
        observation, info = self.env.reset(options=record.reset_options)
        terminated = False
        yield -1, observation, 0.0, terminated, info
        for number, text in enumerate(record.moves, start=1):
            try:
                if terminated:
                    raise IllegalMoveError("the game is already over")
                action = self._actions.get(str(text))
                if action is None:
                    action = self._action_of(text)
                observation, reward, terminated, _, info = self.env.step(action)
            except IllegalMoveError as error:
                raise type(error)(f"{name_deal(record.deal)}, move {number}: {error}") from None
            yield action, observation, reward, terminated, info

    def _action_of(self, text: str) -> int:
        move = Move.parse(text)
        actions = self._actions or _actions_by_notation(self.env.moves)
        if str(move) not in actions:
            self.env.game.play(move)  # If the move is illegal, this raises an error with the reason.
            raise OffMenuError(f"{move} is not on the menu of {self._menu_size} rows")
        return actions[str(move)]


def moves_of(record: GameRecord) -> list[Move]:
    try:
        return [Move.parse(str(text)) for text in record.moves]
    except IllegalMoveError as error:
        raise IllegalMoveError(f"{name_deal(record.deal)}: {error}") from None


def _actions_by_notation(moves: Sequence[Move]) -> dict[str, int]:
    """Map each move to its first action. A menu with fewer moves than rows repeats some moves."""
    return {str(move): action for action, move in reversed(list(enumerate(moves)))}


def check_results(path: StrPath) -> Audit:
    """Audit a result file: replay every game under the rules, and check each outcome and the set of deals."""
    header, records = read_results(Path(path))
    replayer = Replayer(header.env)
    faults: list[str] = []

    def replayed(record: GameRecord) -> GameRecord:
        if fault := fault_in(header, replayer, record):
            faults.append(fault)
        return record

    evaluation = evaluation_of(path, header, map(replayed, records))
    selection = examine(header, evaluation.played_deals)
    if selection.fault:
        faults.insert(0, selection.fault)
    notes = selection.notes
    if evaluation.outcomes.get("unwinnable"):
        notes.append("a replay cannot confirm 'unwinnable'; solve those deals again to repeat the proof")
    return Audit(evaluation, len(faults), faults[:_FAULTS_SHOWN], notes)


def replay_game(
    path: StrPath, deal: int | None = None, *, index: int | None = None
) -> list[tuple[Game, Move | None]]:
    """Return every position of one game in a result file, with the move that led to it, or None at first.

    Choose the game by its `deal` number, or by its zero-based `index`. The default is the first game that was
    won, or the first game if none was.
    """
    header, records = read_results(Path(path))
    record = find_game(path, records, deal, index)
    game = new_game(header.env.rules, record.deal)
    positions: list[tuple[Game, Move | None]] = [(game.copy(), None)]
    for move in moves_of(record):
        game.play(move)
        positions.append((game.copy(), move))
    return positions


def find_game(
    path: StrPath, records: Iterator[GameRecord], deal: int | None, index: int | None
) -> GameRecord:
    """Select a game from the `records` of the file at `path`, as `replay_game` documents it."""
    if deal is not None and index is not None:
        raise InputError("choose the game by its deal or by its index, not both")
    if deal is not None:
        found = next((record for record in records if record.deal == deal), None)
        missing = f"deal {deal!r} is not in it"
    elif index is not None:
        found = next((record for place, record in enumerate(records) if place == index), None)
        missing = f"none has the index {index!r}"
    else:
        found = _first_win_or_first_game(records)
        missing = "it is empty"
    if found is None:
        raise InputError(f"{path} has no such game: {missing}")
    return found


def _first_win_or_first_game(records: Iterator[GameRecord]) -> GameRecord | None:
    first = None
    for record in records:
        if record.outcome == "won":
            return record
        first = first or record
    return first


def fault_in(header: Header, replayer: Replayer, record: GameRecord) -> str | None:
    """Replay a game, and describe the first way in which it contradicts its record, if there is one."""
    name = name_deal(record.deal)
    limit = header.env.max_episode_steps
    if len(record.moves) > step_limit(limit):
        return f"{name} has {len(record.moves):,} moves, past the limit of {limit:,}"
    try:
        last_step = deque(replayer.steps(record), maxlen=1).pop()
    except IllegalMoveError as error:
        return str(error)
    _, _, _, terminated, info = last_step
    if terminated or len(record.moves) == limit:
        outcome = outcome_of(replayer.env.game, terminated)
    else:
        outcome = RESIGNED if header.is_wrapped else UNFINISHED
    # Of the solver's outcomes, a replay can check only a win.
    is_checkable = header.agent is not None or "won" in (outcome, record.outcome)
    if is_checkable and outcome != record.outcome:
        return f"{name} is recorded as {record.outcome}, and replays as {outcome}"
    if record.foundation_cards not in (None, info["foundation_cards"]):
        return f"{name} claims {record.foundation_cards} foundation cards, not {info['foundation_cards']}"
    return None
