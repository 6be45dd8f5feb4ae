"""The agents that need no training: `random` and `greedy`."""

import numpy as np
from numpy.typing import NDArray

from solitaire_env import EnvOptions, Rules
from solitaire_env.engine._jit import kernel
from solitaire_env.engine._legality import Moves
from solitaire_env.engine._memory import OwnsMemory
from solitaire_env.engine._moves import DEAL
from solitaire_env.engine._position import POSITION
from solitaire_env.engine._random import GAMMA, below
from solitaire_env.engine._rulebook import rulebook
from solitaire_env.envs._masks import as_masks, pick_actions

from .._features.candidates import find_candidates, look_ahead
from .._features.measures import MEASURE_COUNT, Floats, Memo, measure, new_memo, weigh
from .._features.scores import scores_for
from .agent import Agent, Games, Masks, Observations

_MEMO_SIZE = 2**15  # enough to keep a whole batch's columns from step to step
_DEAL_MARGIN = 0.01  # how much a move must gain to be played before the deal


class RandomAgent(OwnsMemory, Agent):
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


class GreedyAgent(OwnsMemory, Agent):
    """The move that most improves a weighted score of the position, or the deal if none does."""

    def __init__(self, rules: Rules, options: EnvOptions) -> None:
        super().__init__(rules, options)
        self._scratch = np.empty(1, POSITION), new_memo(_MEMO_SIZE), np.empty(MEASURE_COUNT, np.float32)

    def act(self, observations: Observations, masks: Masks, games: Games) -> NDArray[np.int64]:
        found = find_candidates(self.rules, observations, masks)
        book, weights = rulebook(self.rules), scores_for(self.rules).greedy
        scores = np.empty(len(found.moves), np.float32)
        _score_moves(book, found.positions, found.moves, found.offsets, weights, scores, *self._scratch)
        return found.best(scores)


@kernel
def _draw(states: NDArray[np.uint64], draws: NDArray[np.float64]) -> None:
    for index in range(len(states)):
        draws[index] = below(states[index], 2**53) / 2**53


@kernel
def _score_moves(
    books: NDArray[np.void],
    positions: NDArray[np.void],
    moves: Moves,
    offsets: NDArray[np.int64],
    weights: Floats,
    scores: Floats,
    scratch: NDArray[np.void],
    memo: Memo,
    measures: Floats,
) -> None:
    for row in range(len(positions)):
        for index in range(offsets[row], offsets[row + 1]):
            measure(books[0], look_ahead(books[0], positions[row], moves[index], scratch), memo, measures)
            scores[index] = weigh(measures, weights) + _DEAL_MARGIN * (moves[index] == DEAL)
