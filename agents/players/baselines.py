"""The agents that need no training: `random` and `greedy`."""

import numpy as np
from numpy.typing import NDArray

from solitaire_env import EnvOptions, Rules
from solitaire_env.board.candidates import find_candidates
from solitaire_env.board.masks import as_masks, pick_actions
from solitaire_env.engine.checks import to_numpy
from solitaire_env.engine.compiler import Records, kernel
from solitaire_env.engine.deals import GAMMA, below
from solitaire_env.engine.legality import Moves
from solitaire_env.engine.moves import DEAL
from solitaire_env.engine.position import POSITION
from solitaire_env.engine.rules import compile_rules
from solitaire_env.features.declarations import Floats
from solitaire_env.features.measures import MEASURE_COUNT, ColumnCache, column_cache, measure, weighted_sum
from solitaire_env.features.queries import position_after
from solitaire_env.unpickling import Restorable

from ..search.heuristics import scores_for
from .agent import Agent, Games, Masks, Observations

_CACHE_SIZE = 2**15
"""The size of the column cache. It is enough to keep the columns of a whole batch from step to step."""
_DEAL_MARGIN = 0.01
"""How much a move must improve the score to be preferred to dealing a row."""


class RandomAgent(Restorable, Agent):
    """Chooses uniformly at random among the actions that the mask allows."""

    def __init__(self, rules: Rules, options: EnvOptions) -> None:
        super().__init__(rules, options)
        self._states = np.zeros(0, np.uint64)  # The state of a random number generator for each slot.

    def start(self, game: int, seed: int) -> None:
        self._add_slots(game)
        self._states[game] = seed % 2**64

    def _add_slots(self, last: int) -> None:
        """A game that was not started has its slot as its seed."""
        if last >= len(self._states):
            self._states = np.append(self._states, np.arange(len(self._states), last + 1, dtype=np.uint64))

    def act(self, observations: Observations, masks: Masks, games: Games) -> NDArray[np.int64]:
        games = to_numpy(games)
        self._add_slots(games.max(initial=0))
        self._states[games] += GAMMA
        draws = np.empty(len(games))
        _draw_uniform(self._states[games], draws)
        actions = np.empty(len(games), np.int64)
        pick_actions(as_masks(masks), draws, actions)
        return actions


class GreedyAgent(Restorable, Agent):
    """Plays the move that most improves a weighted score of the position, or deals a row if none does."""

    def __init__(self, rules: Rules, options: EnvOptions) -> None:
        super().__init__(rules, options)
        self._scratch = (
            np.empty(1, POSITION),
            column_cache(_CACHE_SIZE),
            np.empty(MEASURE_COUNT, np.float32),
        )

    def act(self, observations: Observations, masks: Masks, games: Games) -> NDArray[np.int64]:
        found = find_candidates(self.rules, observations, masks)
        compiled = compile_rules(self.rules)
        weights = scores_for(self.rules).greedy
        scores = np.empty(len(found.moves), np.float32)
        _score_moves(compiled, found.positions, found.moves, found.offsets, weights, scores, *self._scratch)
        return found.best(scores)


@kernel
def _draw_uniform(states: NDArray[np.uint64], draws: NDArray[np.float64]) -> None:
    """Write a uniform random number in [0, 1) for each generator state."""
    for index in range(len(states)):
        draws[index] = below(states[index], 2**53) / 2**53


@kernel
def _score_moves(
    compiled: Records,
    positions: Records,
    moves: Moves,
    offsets: NDArray[np.int64],
    weights: Floats,
    scores: Floats,
    scratch: Records,
    cache: ColumnCache,
    measures: Floats,
) -> None:
    """Write the score of the position after each candidate move."""
    rules = compiled[0]
    for row in range(len(positions)):
        for index in range(offsets[row], offsets[row + 1]):
            after = position_after(rules, positions[row], moves[index], scratch)
            measure(rules, after, cache, measures)
            margin = _DEAL_MARGIN if moves[index] == DEAL else 0.0
            scores[index] = weighted_sum(measures, weights) + margin
