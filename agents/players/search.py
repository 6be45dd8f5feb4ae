"""The `search` agent and its plans."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from solitaire_env import EnvOptions, Move, Rules, Simulator
from solitaire_env.board.layout import BOARD_SIZE
from solitaire_env.engine.checks import InputError, check_integer, to_numpy
from solitaire_env.engine.rules import action_moves

from ..search.afterstates import playable_masks
from ..search.boards import Boards, as_boards, play_actions, rows_left
from ..search.planner import Planner
from ..search.probability import MAX_SAMPLES, WinEstimator
from ..search.rating import NetworkValue, ValueFunction
from ..search.tree import Mask
from ..storage.weights import Weights
from .agent import Games, Masks, Observations
from .baselines import GreedyAgent
from .checked_value import CheckedValue

_NEW_ROWS = 1 << 63
"""The seed is XORed with this, so that plans are not measured on the rows that chose them."""


class Plan(NamedTuple):
    """One way to play a round.

    Attributes:
        moves: The moves, ending in the deal. After the last deal, they win or are the best line found.
        actions: The same moves as actions of the full action table.
        board: The position that the plan deals from, or after the last deal, the one where it ends.
        win_probability: The mean of `win_probability` after a row is dealt onto `board`. After the last deal,
            1 if the plan wins and otherwise 0.
    """

    moves: list[Move]
    actions: list[int]
    board: Boards
    win_probability: float


@dataclass
class _Plan:
    """What is left of the plan in one game."""

    seed: int
    actions: deque[int] = field(default_factory=deque)
    board: bytes = b""
    """The board that the agent's last action leads to."""


class SearchAgent(GreedyAgent):
    """Plans after each deal and follows the plan. Where no plan is left, it plays greedily."""

    def __init__(
        self,
        rules: Rules,
        options: EnvOptions,
        weights: Weights | None,
        nodes: int,
        value: Callable[[Boards], ArrayLike] | None = None,
    ) -> None:
        super().__init__(rules, options)
        function: ValueFunction | None = None
        if value is not None:
            function = CheckedValue(value)
        elif weights is not None:
            function = NetworkValue(rules, weights.tensors)
        strategy = "pruned" if weights is None else weights.strategy
        self._planner = Planner(rules, function, nodes, strategy)
        self._plans: dict[int, _Plan] = {}

    @property
    def value(self) -> ValueFunction | None:
        """The function from afterstates to logits, or None if the hand-written score is used in its place."""
        return self._planner.value

    def start(self, game: int, seed: int) -> None:
        self._plans[game] = _Plan(seed)

    def plans(
        self,
        board: ArrayLike,
        mask: ArrayLike | None = None,
        *,
        count: int = 4,
        seed: int = 0,
        samples: int = 128,
    ) -> list[Plan]:
        """The best ways to play from a board up to the next deal, in the order that the search prefers.

        After the last deal there is one plan: a win if the search finds one, and otherwise its best line.
        The win probabilities are measured after the search, on new rows, so their order can differ.

        Args:
            board: One `"board"` observation.
            mask: Its action mask. Each plan begins with an action that it allows.
            count: The most plans to return.
            seed: Chooses the sampled deals. With the seed given to `start`, `act` plays the first plan.
            samples: The number of rows of cards that each win probability is averaged over.
        """
        count = check_integer("count", count, 1)
        samples = check_integer("samples", samples, 1, MAX_SAMPLES)
        seed = check_integer("seed", seed, 0)
        boards, masks = self._check_board(board, mask)
        lines, ends, won = self.best_lines(boards, masks, count, seed)
        chances = won.astype(np.float64)
        if rows_left(boards[0]) > 0:
            chances = WinEstimator(self.rules).mean_after_dealing(ends, samples, seed ^ _NEW_ROWS)
        moves = action_moves(self.rules)
        return [
            Plan([moves[action] for action in actions], actions, end, chance)
            for actions, end, chance in zip(lines, ends, chances.tolist(), strict=True)
        ]

    def plan(self, board: ArrayLike, seed: int, mask: ArrayLike | None = None) -> list[int]:
        """The actions of the best plan. There are none if the search finds no position to deal from."""
        boards, masks = self._check_board(board, mask)
        found, rows = self._planner.rank(boards, masks, seed, at_least_one=False)
        return found.actions(rows[0]) if len(rows) > 0 else []

    def act(self, observations: Observations, masks: Masks, games: Games) -> NDArray[np.int64]:
        observations, masks, games = map(to_numpy, (observations, masks, games))
        boards = np.array(observations[:, :BOARD_SIZE], np.uint8, order="C")
        plans = [self._plans.setdefault(game, _Plan(seed=0)) for game in games.tolist()]
        actions = np.empty(len(plans), np.int64)
        unplanned = []
        for row, plan in enumerate(plans):
            is_off_plan = plan.board != boards[row].tobytes()
            is_blocked = len(plan.actions) > 0 and not masks[row, plan.actions[0]]
            if is_off_plan or is_blocked:
                plan.actions = deque(self.plan(observations[row], plan.seed, masks[row]))
            if plan.actions and masks[row, plan.actions[0]]:
                actions[row] = plan.actions.popleft()
            else:
                plan.actions.clear()
                unplanned.append(row)
        if len(unplanned) == len(plans):  # This is most steps of a lost game, and indexing is slow.
            actions = super().act(observations, masks, games)
        elif unplanned:
            actions[unplanned] = super().act(observations[unplanned], masks[unplanned], games[unplanned])
        play_actions(self.rules, boards, actions)
        deal_action = masks.shape[1] - 1
        for row, action in enumerate(actions.tolist()):
            plans[row].board = b"" if action == deal_action else boards[row].tobytes()
        return actions

    def _check_board(self, board: ArrayLike, mask: ArrayLike | None) -> tuple[Boards, Mask | None]:
        boards = as_boards(self.rules, board)
        if len(boards) != 1:
            raise InputError(f"expected one board, not a batch of shape {np.shape(board)}")
        if mask is None:
            return boards, None
        return boards, playable_masks(self.rules, mask, boards)

    def best_lines(
        self, board: Boards, mask: Mask | None, count: int, seed: int
    ) -> tuple[list[list[int]], Boards, NDArray[np.bool_]]:
        """The actions of the best plans, their afterstates, and whether each wins."""
        found, ranked = self._planner.rank(board, mask, seed)
        allowed_rows = (row for row in ranked if _may_start(found.actions(row), mask))
        rows = list(islice(allowed_rows, count))
        if rows:
            return [found.actions(row) for row in rows], found.boards[rows], found.won[rows]
        # The mask allows only moves that the search prunes, so play one of them and search from there.
        assert mask is not None
        simulator = Simulator(self.rules)
        start = simulator.observe(simulator.from_observations(board, 0))
        allowed = np.flatnonzero(np.logical_and(start.masks, mask)).tolist()
        if not allowed:
            raise InputError("the mask allows no legal move of this board")
        first_action = allowed[0]
        after = simulator.step(start.states, [first_action])
        lines, ends, won = self.best_lines(after.observations, after.masks, count, seed)
        return [[first_action, *line] for line in lines], ends, won


def _may_start(actions: list[int], mask: Mask | None) -> bool:
    """Whether one board's mask allows the first of some actions."""
    if mask is None or not actions:
        return True
    return bool(mask[0, actions[0]])
