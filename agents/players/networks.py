"""Agents that run a trained policy network with NumPy and Numba, so that they do not need torch."""

import dataclasses
from abc import abstractmethod
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from solitaire_env import EnvOptions, Rules
from solitaire_env.board.candidates import Candidates, find_candidates
from solitaire_env.board.checks import check_boards
from solitaire_env.board.masks import as_masks
from solitaire_env.board.reading import read_positions
from solitaire_env.engine.checks import InputError
from solitaire_env.engine.compiled_rules import action_moves
from solitaire_env.engine.compiler import kernel
from solitaire_env.features.declarations import Floats
from solitaire_env.features.dense import BASIC, EXTENDED, Widths, describe_moves, describe_positions
from solitaire_env.spaces import spaces_for

from ..storage.weights import Layers, Weights
from .agent import Agent, Games, Masks, Observations

_NON_CANDIDATE_PENALTY = 20
"""How far below the lowest candidate's logit the other allowed moves are. Their probability is almost 0."""


class PolicyAgent(Agent):
    """A policy and its critic. `options.reward` is the reward that they were trained on."""

    def __init__(self, rules: Rules, options: EnvOptions, weights: Weights) -> None:
        super().__init__(rules, dataclasses.replace(options, reward=weights.options.reward))
        self._layers = _transposed(weights.policy_layers())
        self._critic = _transposed(weights.value_layers())

    def scores(self, observations: ArrayLike, masks: ArrayLike) -> Floats:
        """Compute the policy's logits.

        Args:
            observations: Shape (n, observation size).
            masks: Shape (n, actions).

        Returns:
            Shape (n, actions). A masked action has −inf, and the action that `act` plays has the highest.

        Raises:
            ValueError: The observations are not a batch of the policy's kind, or the masks do not fit them.
        """
        rows = self._check(observations)
        allowed = as_masks(masks) != 0
        shape = (len(rows), len(action_moves(self.rules)))
        if allowed.shape != shape:
            raise InputError(
                f"expected masks of shape {shape}, one for each observation, not {allowed.shape}"
            )
        return np.where(allowed, self._logits(rows, allowed.view(np.int8)), np.float32(-np.inf))

    def values(self, observations: ArrayLike) -> Floats:
        """Compute the critic's estimate of the discounted return.

        Args:
            observations: Shape (n, observation size).

        Returns:
            Shape (n,).

        Raises:
            ValueError: The observations are not a batch of the policy's kind.
        """
        return self._values(self._check(observations))[:, 0]

    def _check(self, observations: ArrayLike) -> Observations:
        rows = np.asarray(observations)
        if rows.ndim != 2 or rows.dtype.kind not in "biuf":
            raise InputError(
                f"expected a batch of observations as a 2-D array of numbers, not {rows.dtype} of shape "
                f"{rows.shape}; for one game, pass observation[None]"
            )
        return rows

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

    def _check(self, observations: ArrayLike) -> Observations:
        return check_boards(super()._check(observations))

    def _logits(self, observations: Observations, masks: Masks) -> Floats:
        found = find_candidates(self.rules, observations, masks)
        scores = self._score(found)
        rows = np.arange(len(masks))
        lowest_scores = np.minimum.reduceat(scores, found.offsets[:-1])
        logits = np.empty(masks.shape, np.float32)
        logits[:] = lowest_scores[:, None] - _NON_CANDIDATE_PENALTY
        logits[rows.repeat(np.diff(found.offsets)), found.actions] = scores
        # Raise the played action's logit to the next float, so that `argmax` agrees with `act` in a tie.
        played = found.best(scores)
        logits[rows, played] = np.nextafter(logits[rows, played], np.float32(np.inf))
        return logits

    def _values(self, observations: Observations) -> Floats:
        positions = read_positions(self.rules, observations)
        return _run(self._critic, describe_positions(self.rules, positions, self._widths), _relu)

    def _score(self, found: Candidates) -> Floats:
        return _run(self._layers, describe_moves(self.rules, found, self._widths), _relu)[:, 0]


class MlpAgent(PolicyAgent):
    """Plays the most probable allowed action of SB3's standard `MlpPolicy`."""

    def act(self, observations: Observations, masks: Masks, games: Games) -> NDArray[np.int64]:
        masked_logits = np.where(masks, self._logits(observations, masks), -np.inf)
        actions: NDArray[np.int64] = masked_logits.argmax(axis=1)
        return actions

    def _check(self, observations: ArrayLike) -> Observations:
        rows = super()._check(observations)
        observation_space, _ = spaces_for(self.rules, self.options)
        (size,) = observation_space.shape
        if rows.shape[1] != size or not np.isfinite(rows).all():
            raise InputError(
                f"expected 'onehot' observations of {size} finite numbers, not shape {rows.shape}"
            )
        return rows

    def _logits(self, observations: Observations, masks: Masks) -> Floats:
        return _run(self._layers, np.ascontiguousarray(observations, np.float32), np.tanh)

    def _values(self, observations: Observations) -> Floats:
        return _run(self._critic, np.ascontiguousarray(observations, np.float32), np.tanh)


def policy_agent(rules: Rules, options: EnvOptions, weights: Weights) -> PolicyAgent:
    """Build the agent for the kind of network that `weights` holds."""
    agent_class = MlpAgent if weights.network == "mlp" else MoveScoringAgent
    return agent_class(rules, options, weights)


def _transposed(layers: Layers) -> Layers:
    return [(matrix.T.copy(), bias.copy()) for matrix, bias in layers]


def _relu(sums: Floats) -> Floats:
    return np.maximum(sums, 0, out=sums)


def _run(layers: Layers, inputs: Floats, activate: Callable[[Floats], Floats]) -> Floats:
    """The forward pass of a multilayer perceptron, with `activate` between its layers."""
    for depth, (matrix, bias) in enumerate(layers):
        if depth > 0:
            inputs = activate(inputs)
        outputs = np.empty((len(inputs), len(bias)), np.float32)
        _apply_layer(inputs, matrix, bias, outputs)
        inputs = outputs
    return inputs


@kernel
def _apply_layer(inputs: Floats, matrix: Floats, bias: Floats, outputs: Floats) -> None:
    """Write `inputs @ matrix + bias` to `outputs`.

    BLAS is not used because its rounding depends on the batch size, so the agent's moves would too.
    """
    for row in range(len(inputs)):
        sums = outputs[row]
        for unit in range(len(sums)):
            sums[unit] = bias[unit]
        values = inputs[row]
        # Taking four inputs at a time makes fewer passes over `sums`.
        unrolled_end = len(matrix) // 4 * 4
        for index in range(0, unrolled_end, 4):
            a, b, c, d = values[index], values[index + 1], values[index + 2], values[index + 3]
            weights = matrix[index : index + 4]
            for unit in range(len(sums)):
                first_pair = a * weights[0, unit] + b * weights[1, unit]
                second_pair = c * weights[2, unit] + d * weights[3, unit]
                sums[unit] += first_pair + second_pair
        for index in range(unrolled_end, len(matrix)):
            for unit in range(len(sums)):
                sums[unit] += values[index] * matrix[index, unit]
