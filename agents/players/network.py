"""The agent that plays a `PolicyNetwork` by its own `forward`. Unlike the other players, it needs torch."""

from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from solitaire_env import EnvOptions, Rules
from solitaire_env.board.masks import as_masks
from solitaire_env.engine.checks import InputError, to_numpy

from ..networks.blueprint import Blueprint
from ..networks.defaults import torch_defaults
from ..networks.policy import PolicyNetwork
from ..storage.weights import Weights
from .agent import Agent, Games, Masks, Observations

_LOWEST = np.finfo(np.float32).min


class NetworkAgent(Agent):
    """Plays the allowed action with the highest logit, in float32 on the device of `network`."""

    def __init__(self, rules: Rules, options: EnvOptions, network: PolicyNetwork) -> None:
        super().__init__(rules, options)
        self.network = network

    def act(self, observations: Observations, masks: Masks, games: Games) -> NDArray[np.int64]:
        actions: NDArray[np.int64] = self.scores(observations, masks).argmax(axis=1)
        return actions

    def scores(self, observations: ArrayLike, masks: ArrayLike) -> NDArray[np.float32]:
        """The logits, of shape (n, actions), for n observations and their masks. A masked action has −inf."""
        allowed = as_masks(masks).astype(bool)
        logits, _ = self._forward(observations, allowed)
        return np.where(allowed, np.maximum(logits, _LOWEST), np.float32(-np.inf))

    def values(self, observations: ArrayLike, masks: ArrayLike) -> NDArray[np.float32]:
        """The estimates of the discounted return, of shape (n,), for n observations and their masks."""
        return self._forward(observations, as_masks(masks).astype(bool))[1]

    def _forward(self, observations: ArrayLike, masks: NDArray[Any]) -> list[NDArray[np.float32]]:
        network, rows = self.network, to_numpy(observations)
        space = network.observation_space
        if rows.shape[1:] != space.shape or masks.shape != (len(rows), network.action_space.n):
            raise InputError(
                f"expected {network.observation!r} observations of shape (n, {space.shape[0]}) and masks of "
                f"shape (n, {network.action_space.n}), not {rows.shape} and {masks.shape}"
            )
        device = next(network.parameters()).device
        with torch_defaults(), torch.no_grad():
            inputs = (torch.from_numpy(array).to(device) for array in (rows.astype(space.dtype), masks))
            return [tensor.float().numpy(force=True) for tensor in network(*inputs)]


def network_agent(rules: Rules, options: EnvOptions, blueprint: Blueprint, weights: Weights) -> NetworkAgent:
    return NetworkAgent(rules, options, blueprint.load(rules, weights.options, weights.tensors))
