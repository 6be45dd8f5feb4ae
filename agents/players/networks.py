"""Trained policies, played from plain weights without torch."""

import dataclasses
from abc import abstractmethod
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from solitaire_env import EnvOptions, Rules
from solitaire_env.engine.checks import InputError
from solitaire_env.engine.compiled_rules import action_moves
from solitaire_env.engine.compiler import kernel
from solitaire_env.envs.options import spaces_for
from solitaire_env.features.board import check_boards
from solitaire_env.features.candidates import Candidates, find_candidates, read_positions
from solitaire_env.features.dense import BASIC, EXTENDED, Widths, describe_moves, describe_positions
from solitaire_env.features.masks import as_masks
from solitaire_env.features.measures import Floats

from ..storage.weights import Layers, Weights
from .agent import Agent, Games, Masks, Observations

_SKIPPED = 20  # how far a skipped move's score lies below the others, which leaves it no share of a softmax


class PolicyAgent(Agent):
    """A policy and its critic. `options.reward` is the reward that they were trained on."""

    def __init__(self, rules: Rules, options: EnvOptions, weights: Weights) -> None:
        super().__init__(rules, dataclasses.replace(options, reward=weights.options.reward))
        self._layers, self._critic = _transposed(weights.policy_layers()), _transposed(weights.value_layers())

    def scores(self, observations: ArrayLike, masks: ArrayLike) -> Floats:
        """The policy's logits, of shape (n, actions): −inf where masked, and highest for what `act` plays.

        Args:
            observations: Shape (n, observation size).
            masks: Shape (n, actions).
        """
        rows, allowed = self._check(observations), as_masks(masks) != 0
        if allowed.shape != (shape := (len(rows), len(action_moves(self.rules)))):
            raise InputError(
                f"expected masks of shape {shape}, one for each observation, not {allowed.shape}"
            )
        return np.where(allowed, self._logits(rows, allowed.view(np.int8)), np.float32(-np.inf))

    def values(self, observations: ArrayLike) -> Floats:
        """The critic's estimate of the discounted reward still to come, of shape (n,)."""
        return self._values(self._check(observations))[:, 0]

    def _check(self, observations: ArrayLike) -> Observations:
        rows = np.asarray(observations)
        if rows.ndim != 2 or rows.dtype.kind not in "biuf":
            raise InputError(
                f"expected a batch of observations, a row of numbers each, not {rows.dtype} of shape "
                f"{rows.shape}; for one game, pass observation[None]"
            )
        return rows

    @abstractmethod
    def _logits(self, observations: Observations, masks: Masks) -> Floats: ...

    @abstractmethod
    def _values(self, observations: Observations) -> Floats: ...


class MoveScoringAgent(PolicyAgent):
    """The best-scored move of a `MoveScoringPolicy`."""

    @property
    def _widths(self) -> Widths:
        return BASIC if len(self._layers[0][0]) == BASIC.moves else EXTENDED

    def act(self, observations: Observations, masks: Masks, games: Games) -> NDArray[np.int64]:
        found = find_candidates(self.rules, observations, masks)
        return found.best(self._score(found))

    def _check(self, observations: ArrayLike) -> Observations:
        return check_boards(super()._check(observations))

    def _logits(self, observations: Observations, masks: Masks) -> Floats:
        found, rows = find_candidates(self.rules, observations, masks), np.arange(len(masks))
        scores = self._score(found)
        logits = np.empty(masks.shape, np.float32)
        logits[:] = np.minimum.reduceat(scores, found.offsets[:-1])[:, None] - _SKIPPED
        logits[rows.repeat(np.diff(found.offsets)), found.actions] = scores
        played = rows, found.best(scores)
        logits[played] = np.nextafter(logits[played], np.float32(np.inf))  # so that it wins any tie
        return logits

    def _values(self, observations: Observations) -> Floats:
        positions = read_positions(self.rules, observations)
        return _run(self._critic, describe_positions(self.rules, positions, self._widths), _relu)

    def _score(self, found: Candidates) -> Floats:
        return _run(self._layers, describe_moves(self.rules, found, self._widths), _relu)[:, 0]


class MlpAgent(PolicyAgent):
    """The likeliest allowed action of a stock `MlpPolicy`."""

    def act(self, observations: Observations, masks: Masks, games: Games) -> NDArray[np.int64]:
        actions: NDArray[np.int64] = np.where(masks, self._logits(observations, masks), -np.inf).argmax(
            axis=1
        )
        return actions

    def _check(self, observations: ArrayLike) -> Observations:
        rows, (size,) = super()._check(observations), spaces_for(self.rules, self.options)[0].shape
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
    return (MlpAgent if weights.network == "mlp" else MoveScoringAgent)(rules, options, weights)


def _transposed(layers: Layers) -> Layers:
    return [(matrix.T.copy(), bias.copy()) for matrix, bias in layers]


def _relu(sums: Floats) -> Floats:
    return np.maximum(sums, 0, out=sums)


def _run(layers: Layers, inputs: Floats, activate: Callable[[Floats], Floats]) -> Floats:
    for depth, (matrix, bias) in enumerate(layers):
        outputs = np.empty((len(inputs), len(bias)), np.float32)
        _apply_layer(activate(inputs) if depth else inputs, matrix, bias, outputs)
        inputs = outputs
    return inputs


@kernel
def _apply_layer(inputs: Floats, matrix: Floats, bias: Floats, outputs: Floats) -> None:
    """`inputs @ matrix + bias`. BLAS would round differently for each batch size, and games would differ."""
    for row in range(len(inputs)):
        sums = outputs[row]
        for unit in range(len(sums)):
            sums[unit] = bias[unit]
        signals, fours = inputs[row], len(matrix) // 4 * 4
        for at in range(0, fours, 4):  # four at a time, to pass over the sums less often
            a, b, c, d = signals[at], signals[at + 1], signals[at + 2], signals[at + 3]
            rows = matrix[at : at + 4]
            for unit in range(len(sums)):
                sums[unit] += (a * rows[0, unit] + b * rows[1, unit]) + (
                    c * rows[2, unit] + d * rows[3, unit]
                )
        for at in range(fours, len(matrix)):
            for unit in range(len(sums)):
                sums[unit] += signals[at] * matrix[at, unit]
