"""The return and length of each training episode, and the rule that ends an episode without progress."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solitaire_env.core.step import StepBuffers

_ROUNDING = 1e-6  # This is far less than any reward.


class FinishedEpisodes(NamedTuple):
    """The episodes that ended at one step. Each array has one entry for each of them."""

    slots: NDArray[np.int64]
    """The episode's index in the batch."""
    truncated: NDArray[np.bool_]
    """Whether the step limit ended an episode that could have continued."""
    returns: NDArray[np.float64]
    lengths: NDArray[np.int64]
    wins: NDArray[np.bool_]


class EpisodeStats:
    """Counts the return and length of the current episode in each slot of a batch.

    It ends an episode as lost after `patience` consecutive steps without progress, unless `patience` is 0.
    A step makes progress if it deals a row of cards or raises the episode's return to a new maximum.
    """

    def __init__(self, games: int, patience: int) -> None:
        self._patience = patience or np.inf
        self._returns = np.zeros(games)
        self._best_returns = np.zeros(games)
        self._lengths = np.zeros(games, np.int64)
        self._idle_steps = np.zeros(games, np.int64)

    def add(self, step: StepBuffers, dealt: NDArray[np.bool_]) -> FinishedEpisodes:
        """Count one step of every episode. Return the episodes that end, and reset their counts."""
        self._returns += step.rewards
        self._lengths += 1
        progressed = dealt | (self._returns > self._best_returns + _ROUNDING)
        self._idle_steps = np.where(progressed, 0, self._idle_steps + 1)
        np.maximum(self._best_returns, self._returns, out=self._best_returns)

        terminated = step.terminated | (self._idle_steps >= self._patience)
        slots = np.flatnonzero(terminated | step.truncated)
        finished = FinishedEpisodes(
            slots, ~terminated[slots], self._returns[slots], self._lengths[slots], step.is_success[slots]
        )
        for counts in (self._returns, self._best_returns, self._lengths, self._idle_steps):
            counts[slots] = 0
        return finished
