"""The `search` agent."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from solitaire_env import EnvOptions, Rules, split_board
from solitaire_env.engine.compiled_rules import compile_rules
from solitaire_env.features.board import STOCK_SIZE
from solitaire_env.features.candidates import read_positions

from ..search.planner import Planner
from ..search.strategies import STRATEGIES
from ..storage.weights import Weights
from .agent import Games, Masks, Observations
from .baselines import GreedyAgent


@dataclass
class _Plan:
    seed: int
    stock_size: int = -1
    actions: deque[int] = field(default_factory=deque)


class SearchAgent(GreedyAgent):
    """Plans once after each deal and follows the plan. Where it has none, it plays greedily."""

    def __init__(self, rules: Rules, options: EnvOptions, weights: Weights | None, nodes: int) -> None:
        super().__init__(rules, options)
        strategy = STRATEGIES[weights.strategy if weights else "pruned"]
        self._planner = Planner(rules, weights.tensors if weights else None, nodes, strategy)
        self._plans: dict[int, _Plan] = {}

    def start(self, game: int, seed: int) -> None:
        self._plans[game] = _Plan(seed)

    def plan(self, board: Observations, seed: int) -> list[int]:
        """The actions up to and including the next deal, or after the last deal, as far as they lead."""
        moves = self._planner.plan(read_positions(self.rules, board), split_board(board).unseen, seed)
        return [int(action) for action in compile_rules(self.rules)["action_of_move"][0][moves]]

    def act(self, observations: Observations, masks: Masks, games: Games) -> NDArray[np.int64]:
        actions = np.full(len(games), -1)
        for row, game in enumerate(games.tolist()):
            plan, board = self._plans[game], observations[row]
            if plan.stock_size != board[STOCK_SIZE]:
                plan.stock_size = int(board[STOCK_SIZE])
                plan.actions = deque(self.plan(board, plan.seed))
            if plan.actions and masks[row, plan.actions[0]]:
                actions[row] = plan.actions.popleft()
            else:
                plan.actions.clear()
        if (rest := actions < 0).any():
            actions[rest] = super().act(observations[rest], masks[rest], games[rest])
        return actions
