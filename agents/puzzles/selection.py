"""Selecting the rounds of a game that make puzzles.

A round makes a puzzle if the reference plan gains enough, and the baseline does not. The baseline always
takes the first row of the menu, so it reads no card. Most rounds fail, so the cheapest tests come first:

1. Quick estimates of a quick plan, which is made without trials, and then of the reference plan.
2. Win probabilities on rows of cards that are sampled for the selection alone.
3. The reference's gain on the rows that score, because every score is divided by it.

The baseline is never measured on the rows that score, so its luck on them cannot bias its score.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple
from zlib import crc32

import numpy as np

from solitaire_env import Rules, SolitaireEnv, game_from_board
from solitaire_env.engine.cards import RANKS

from ..search.afterstates import afterstates
from ..search.boards import Boards, play_actions, rows_left
from ..search.calibration import calibrate
from ..search.planner import Planner
from ..search.probability import WinEstimator
from .puzzle import FORMAT, LEAST_GAIN, LEVELS, Puzzle, level_of
from .rounds import value_of

SET_VERSION = 2
"""Increase this with any change to the selection, and ship new test sets."""

_REFERENCE_NODES = 12_000
_QUICK_PLAY_OUTS = 8  # These replace the quick estimate for rules that have no calibration.
# Above these win probabilities the game deals at once, to reach harder positions.
_SAFE = 0.8
_SAFE_WITH_SHORT_PACK = 1 - LEAST_GAIN


class _Test(NamedTuple):
    """What a plan must gain over dealing at once, and the share of that gain that the baseline may get."""

    least_gain: float
    most_baseline_score: float


# Quick estimates are rough, so the first two tests are lenient.
_QUICK_PLAN_TEST = _Test(least_gain=LEAST_GAIN, most_baseline_score=0.7)
_QUICK_REFERENCE_TEST = _Test(least_gain=0.08, most_baseline_score=0.55)
_SELECTION_TEST = _Test(least_gain=LEAST_GAIN, most_baseline_score=0.4)


def scoring_seed(deal: int, rows: int) -> int:
    """The seed of a puzzle from the round of this numbered deal that has `rows` rows in the stock."""
    return crc32(f"{deal}/{rows}".encode())


def _selection_seed(deal: int, rows: int) -> int:
    return crc32(f"{deal}/{rows}/selection".encode())


def puzzles_in_game(rules: Rules, split: str, level: int | None, deal: int) -> list[Puzzle]:
    """Play a numbered deal, and return its puzzles. `level` leaves out some, and changes none."""
    return list(_Selector(rules, split, level, deal).puzzles())


class _Selector:
    """Plays one game, and finds at most one puzzle in each round."""

    def __init__(self, rules: Rules, split: str, level: int | None, deal: int) -> None:
        self._rules = rules
        self._split = split
        self._level = level
        self._deal = deal
        self._estimator = WinEstimator(rules)
        self._reference_planner = Planner(rules, self._estimator.value, _REFERENCE_NODES)
        self._env = SolitaireEnv(rules, on_illegal="raise")
        self._action_of = {move: action for action, move in enumerate(self._env.moves)}
        self._menu_env = SolitaireEnv(rules, observation="menu")
        self._safe = _SAFE if rules.ranks == len(RANKS) else _SAFE_WITH_SHORT_PACK

    def puzzles(self) -> Iterator[Puzzle]:
        """The game follows the quick plans, so it does not depend on which rounds are examined further."""
        board, _ = self._env.reset(options={"deal": self._deal})
        while rows_left(board):
            unplanned = afterstates(self._rules, board, nodes=1, count=1)
            actions = unplanned.actions(0)
            if self._quick_value(unplanned.boards[0]) <= self._safe:
                actions = _best_plan(self._estimator.planner, board)
                puzzle = self._puzzle_in_round(board, actions)
                if puzzle is not None and self._level in (None, puzzle.level):
                    yield puzzle
            for action in actions:
                board, *_ = self._env.step(action)

    def _puzzle_in_round(self, board: Boards, quick_plan: list[int]) -> Puzzle | None:
        """The round's puzzle of the lowest level, because those are the rarest."""
        boards = self._boards_along(board, quick_plan)
        planned = self._quick_value(boards[-1])
        if planned - self._quick_value(board) < _QUICK_PLAN_TEST.least_gain:
            return None
        reference_plan = None
        for level in LEVELS[: self._level]:
            starts = [boards[index] for index in _starts(quick_plan, level)]
            if not any(self._passes(_QUICK_PLAN_TEST, start, planned, self._quick_value) for start in starts):
                continue
            if reference_plan is None:
                reference_plan = _best_plan(self._reference_planner, board)
            if puzzle := self._puzzle_in_plan(board, reference_plan, level):
                return puzzle
        return None

    def _puzzle_in_plan(self, board: Boards, plan: list[int], level: int) -> Puzzle | None:
        """The puzzle of this level whose reference is the shortest end of the plan."""
        boards = self._boards_along(board, plan)
        end = boards[-1]
        quick_value = self._quick_value(end)
        for index in _starts(plan, level):
            start = boards[index]
            if not self._passes(_QUICK_REFERENCE_TEST, start, quick_value, self._quick_value):
                continue
            if not self._passes(_SELECTION_TEST, start, self._selection_value(end), self._selection_value):
                continue
            reference = [str(self._env.moves[action]) for action in plan[index:]]
            if puzzle := self._puzzle(start, reference, end):
                return puzzle
        return None

    def _passes(self, test: _Test, start: Boards, planned: float, value: Callable[[Boards], float]) -> bool:
        """Whether a plan from `start`, whose afterstate has the value `planned`, passes the test."""
        dealing = value(self._dealing_afterstate(start))
        gain = planned - dealing
        if gain < test.least_gain:
            return False
        return value(self._baseline_afterstate(start)) - dealing < test.most_baseline_score * gain

    def _puzzle(self, start: Boards, reference: list[str], end: Boards) -> Puzzle | None:
        """Measure the two values that scale the scores. None means that they are too close."""
        seed = scoring_seed(self._deal, int(rows_left(start)))
        value_of_dealing = value_of(self._rules, self._dealing_afterstate(start).tobytes(), seed)
        value_of_reference = value_of(self._rules, end.tobytes(), seed)
        if value_of_reference - value_of_dealing < LEAST_GAIN:
            return None
        return Puzzle.from_dict(
            {
                "format": FORMAT,
                "rules": self._rules,
                "split": self._split,
                "set_version": SET_VERSION,
                "board": start.tolist(),
                "reference": reference,
                "seed": seed,
                "value_of_dealing": value_of_dealing,
                "value_of_reference": value_of_reference,
            }
        )

    def _quick_value(self, afterstate: Boards) -> float:
        """The calibrated value of the afterstate itself, for which no row is dealt."""
        estimator, boards = self._estimator, afterstate[None]
        if estimator.calibration is None:
            return float(estimator.mean_after_dealing(boards, _QUICK_PLAY_OUTS, seed=0)[0])
        logits = estimator.best_logits(boards, nodes=1)
        return float(calibrate(estimator.calibration, int(rows_left(afterstate)), logits)[0])

    def _selection_value(self, afterstate: Boards) -> float:
        seed = _selection_seed(self._deal, int(rows_left(afterstate)))
        return value_of(self._rules, afterstate.tobytes(), seed)

    def _dealing_afterstate(self, board: Boards) -> Boards:
        """The board itself, or where dealing must wait, the board after its forward moves."""
        afterstate: Boards = afterstates(self._rules, board, nodes=1, count=1).boards[0]
        return afterstate

    def _baseline_afterstate(self, board: Boards) -> Boards:
        """The board from which the first row of the menu deals."""
        menu = self._menu_env
        menu.reset(options={"game": game_from_board(board, self._rules, seed=0)})
        actions = []
        while True:
            move = menu.moves[0]
            actions.append(self._action_of[move])
            if move.source == "stock":
                return self._boards_along(board, actions)[-1]
            menu.step(0)

    def _boards_along(self, board: Boards, plan: list[int]) -> list[Boards]:
        """The board before each action of a plan. The last action is the deal move."""
        boards = [board]
        for action in plan[:-1]:
            boards.append(boards[-1].copy())
            play_actions(self._rules, boards[-1][None], np.array([action]))
        return boards


def _best_plan(planner: Planner, board: Boards) -> list[int]:
    found, ranked = planner.rank(board[None], None, seed=0)
    return found.actions(ranked[0])


def _starts(plan: list[int], level: int) -> list[int]:
    """The indices at which a puzzle of this level may start, the latest first.

    Few whole rounds are short, so the lower levels take the end of a plan. The highest takes all of it.
    """
    indices = [0] if level == LEVELS[-1] else reversed(range(len(plan) - 1))
    return [index for index in indices if level_of(plan[index:]) == level]
