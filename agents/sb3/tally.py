"""What a trainer keeps count of for each game in play."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solitaire_env.envs.batch import StepBuffers

_ROUNDING = 1e-6  # far less than any reward


class Endings(NamedTuple):
    """The games that a step ended."""

    slots: NDArray[np.int64]
    cut_short: NDArray[np.bool_]
    """Whether the step limit ended a game that could have gone on."""
    returns: NDArray[np.float64]
    lengths: NDArray[np.int64]
    wins: NDArray[np.bool_]


class Tally:
    """Returns and lengths. It gives a game up as lost after `patience` idle steps in a row, unless that is 0.

    A step is idle if it neither deals nor brings the game's return to a new high.
    """

    def __init__(self, games: int, patience: int) -> None:
        self._patience = patience or np.inf
        self._returns, self._highs = np.zeros((2, games))
        self._lengths, self._idle = np.zeros((2, games), np.int64)

    def add(self, step: StepBuffers, dealt: NDArray[np.bool_]) -> Endings:
        """Count a step of each game, and begin anew for those that it ends."""
        self._returns += step.rewards
        self._lengths += 1
        self._idle = (self._idle + 1) * ~(dealt | (self._returns > self._highs + _ROUNDING))
        np.maximum(self._highs, self._returns, out=self._highs)
        finished = step.terminated | (self._idle >= self._patience)
        over = np.flatnonzero(finished | step.truncated)
        endings = Endings(
            over, ~finished[over], self._returns[over], self._lengths[over], step.is_success[over]
        )
        self._returns[over] = self._highs[over] = self._lengths[over] = self._idle[over] = 0
        return endings
