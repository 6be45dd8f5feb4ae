"""The agents that need no training: `random` and `greedy`."""

import numpy as np
from numpy.typing import NDArray

from solitaire_env import EnvOptions, Rules
from solitaire_env.engine.compiled_rules import compile_rules
from solitaire_env.engine.compiler import Records, kernel
from solitaire_env.engine.legality import Moves
from solitaire_env.engine.moves import DEAL
from solitaire_env.engine.position import POSITION
from solitaire_env.engine.random import GAMMA, below
from solitaire_env.features.candidates import afterstate, find_candidates
from solitaire_env.features.masks import as_masks, pick_actions
from solitaire_env.features.measures import (
    MEASURE_COUNT,
    ColumnCache,
    Floats,
    measure,
    new_column_cache,
    weighted_sum,
)
from solitaire_env.unpickling import Restorable

from ..search.scores import scores_for
from .agent import Agent, Games, Masks, Observations

_CACHE_SIZE = 2**15  # enough to keep a whole batch's columns from step to step
_DEAL_MARGIN = 0.01  # how much a move must gain to be played before the deal


class RandomAgent(Restorable, Agent):
    """Any action in the mask, with equal chances."""

    def __init__(self, rules: Rules, options: EnvOptions) -> None:
        super().__init__(rules, options)
        self._states = np.zeros(0, np.uint64)

    def start(self, game: int, seed: int) -> None:
        self._states = np.pad(self._states, (0, max(game + 1 - len(self._states), 0)))
        self._states[game] = seed

    def act(self, observations: Observations, masks: Masks, games: Games) -> NDArray[np.int64]:
        self._states[games] += GAMMA
        draws, actions = np.empty(len(games)), np.empty(len(games), np.int64)
        _draw(self._states[games], draws)
        pick_actions(as_masks(masks), draws, actions)
        return actions


class GreedyAgent(Restorable, Agent):
    """The move that most improves a weighted score of the position, or the deal if none does."""

    def __init__(self, rules: Rules, options: EnvOptions) -> None:
        super().__init__(rules, options)
        self._scratch = (
            np.empty(1, POSITION),
            new_column_cache(_CACHE_SIZE),
            np.empty(MEASURE_COUNT, np.float32),
        )

    def act(self, observations: Observations, masks: Masks, games: Games) -> NDArray[np.int64]:
        found = find_candidates(self.rules, observations, masks)
        compiled, weights = compile_rules(self.rules), scores_for(self.rules).greedy
        scores = np.empty(len(found.moves), np.float32)
        _score_moves(compiled, found.positions, found.moves, found.offsets, weights, scores, *self._scratch)
        return found.best(scores)


@kernel
def _draw(states: NDArray[np.uint64], draws: NDArray[np.float64]) -> None:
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
    for row in range(len(positions)):
        for index in range(offsets[row], offsets[row + 1]):
            measure(
                compiled[0], afterstate(compiled[0], positions[row], moves[index], scratch), cache, measures
            )
            scores[index] = weighted_sum(measures, weights) + _DEAL_MARGIN * (moves[index] == DEAL)
