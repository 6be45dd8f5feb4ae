"""The base class of the agents that play a trained policy."""

import dataclasses
from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from solitaire_env import EnvOptions, Rules
from solitaire_env.board.masks import as_masks
from solitaire_env.engine.checks import InputError, to_numpy

from ..inference import Floats
from ..storage.weights import Weights
from .agent import Agent, Masks, Observations


class PolicyAgent(Agent):
    """A policy and its critic. `options.reward` is the reward that they were trained on."""

    def __init__(self, rules: Rules, options: EnvOptions, weights: Weights) -> None:
        super().__init__(rules, dataclasses.replace(options, reward=weights.options.reward))
        self._layers = [(matrix.T.copy(), bias.copy()) for matrix, bias in weights.policy_layers()]
        self._critic = [(matrix.T.copy(), bias.copy()) for matrix, bias in weights.value_layers()]

    def scores(self, observations: ArrayLike, masks: ArrayLike) -> NDArray[np.float32]:
        """The policy's logits, of shape (n, actions), for a batch of n observations and their masks.

        A masked action has −inf, and the action that `act` plays has the highest.
        """
        allowed = as_masks(masks)
        return np.where(allowed, self._logits(_as_batch(observations), allowed), np.float32(-np.inf))

    def values(self, observations: ArrayLike) -> NDArray[np.float32]:
        """The critic's estimates of the discounted return, of shape (n,), for n observations."""
        return self._values(_as_batch(observations))[:, 0]

    @abstractmethod
    def _logits(self, observations: Observations, masks: Masks) -> Floats: ...

    @abstractmethod
    def _values(self, observations: Observations) -> Floats: ...


def _as_batch(observations: ArrayLike) -> NDArray[Any]:
    rows = to_numpy(observations)
    if rows.ndim != 2 or rows.dtype.kind not in "biuf":
        raise InputError(
            f"expected a batch of observations as a 2-D array of numbers, not {rows.dtype} of shape "
            f"{rows.shape}; for one game, pass observation[None]"
        )
    return rows
