"""The agents that play a trained policy, without torch."""

import dataclasses
from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from solitaire_env import EnvOptions, Rules
from solitaire_env.board.layout import check_boards
from solitaire_env.board.masks import Candidates, as_masks, find_candidates
from solitaire_env.board.reading import read_positions
from solitaire_env.engine.checks import InputError, to_numpy
from solitaire_env.features.dense import BASIC, EXTENDED, Widths, describe_moves, describe_positions

from ..inference import Floats, relu, run_layers
from ..storage.weights import Weights
from .agent import Agent, Games, Masks, Observations

_NON_CANDIDATE_PENALTY = 20
"""How far below the lowest candidate's logit the other allowed moves are. Their probability is almost 0."""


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


class MoveScoringAgent(PolicyAgent):
    """Plays the move to which a `MoveScoringPolicy` gives the highest score."""

    @property
    def _widths(self) -> Widths:
        """The numbers of features that the network was trained with."""
        first_matrix, _ = self._layers[0]
        return BASIC if len(first_matrix) == BASIC.moves else EXTENDED

    def act(self, observations: Observations, masks: Masks, games: Games) -> NDArray[np.int64]:
        found = find_candidates(self.rules, observations, masks)
        return found.best(self._score(found))

    def _logits(self, observations: Observations, masks: Masks) -> Floats:
        found = find_candidates(self.rules, check_boards(observations), masks)
        scores = self._score(found)
        rows = np.arange(len(observations))
        lowest_scores = np.minimum.reduceat(scores, found.offsets[:-1])
        logits: Floats = (lowest_scores[:, None] - _NON_CANDIDATE_PENALTY).repeat(masks.shape[-1], axis=1)
        logits[rows.repeat(np.diff(found.offsets)), found.actions] = scores
        # Raise the played action's logit to the next float, so that `argmax` agrees with `act` in a tie.
        played = found.best(scores)
        logits[rows, played] = np.nextafter(logits[rows, played], np.float32(np.inf))
        return logits

    def _values(self, observations: Observations) -> Floats:
        positions = read_positions(self.rules, check_boards(observations))
        return run_layers(self._critic, describe_positions(self.rules, positions, self._widths), relu)

    def _score(self, found: Candidates) -> Floats:
        return run_layers(self._layers, describe_moves(self.rules, found, self._widths), relu)[:, 0]


class MlpAgent(PolicyAgent):
    """Plays the most probable allowed action of SB3's standard `MlpPolicy`."""

    def act(self, observations: Observations, masks: Masks, games: Games) -> NDArray[np.int64]:
        actions: NDArray[np.int64] = self.scores(observations, masks).argmax(axis=1)
        return actions

    def _logits(self, observations: Observations, masks: Masks) -> Floats:
        return run_layers(self._layers, self._inputs(observations), np.tanh)

    def _values(self, observations: Observations) -> Floats:
        return run_layers(self._critic, self._inputs(observations), np.tanh)

    def _inputs(self, rows: Observations) -> Floats:
        size = len(self._layers[0][0])
        if rows.shape[1] != size or not np.isfinite(rows).all():
            raise InputError(f"expected 'onehot' observations of {size} finite numbers, not {rows.shape}")
        return np.ascontiguousarray(rows, np.float32)


def policy_agent(rules: Rules, options: EnvOptions, weights: Weights) -> PolicyAgent:
    """Build the agent for the kind of network that `weights` holds."""
    agent_class = MlpAgent if weights.network == "mlp" else MoveScoringAgent
    return agent_class(rules, options, weights)


def _as_batch(observations: ArrayLike) -> NDArray[Any]:
    rows = to_numpy(observations)
    if rows.ndim != 2 or rows.dtype.kind not in "biuf":
        raise InputError(
            f"expected a batch of observations as a 2-D array of numbers, not {rows.dtype} of shape "
            f"{rows.shape}; for one game, pass observation[None]"
        )
    return rows
