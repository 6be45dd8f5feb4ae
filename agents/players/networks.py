"""Trained policies, played from plain weights without torch."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from solitaire_env import EnvOptions, Rules
from solitaire_env.engine.compiler import kernel
from solitaire_env.features.candidates import find_candidates
from solitaire_env.features.dense import describe_moves
from solitaire_env.features.measures import Floats

from ..storage.weights import Weights
from .agent import Agent, Games, Masks, Observations


class _PolicyAgent(Agent):
    def __init__(self, rules: Rules, options: EnvOptions, weights: Weights) -> None:
        super().__init__(rules, options)
        self._layers = [(matrix.T.copy(), bias.copy()) for matrix, bias in weights.policy_layers()]

    def _run(self, inputs: Floats, activate: Callable[[Floats], Floats]) -> Floats:
        for depth, (matrix, bias) in enumerate(self._layers):
            outputs = np.empty((len(inputs), len(bias)), np.float32)
            _apply_layer(activate(inputs) if depth else inputs, matrix, bias, outputs)
            inputs = outputs
        return inputs


class MoveScoringAgent(_PolicyAgent):
    """The best-scored move of a `MoveScoringPolicy`."""

    def act(self, observations: Observations, masks: Masks, games: Games) -> NDArray[np.int64]:
        found = find_candidates(self.rules, observations, masks)
        scores = self._run(describe_moves(self.rules, found), lambda sums: np.maximum(sums, 0))
        return found.best(scores.ravel())


class MlpAgent(_PolicyAgent):
    """The likeliest allowed action of a stock `MlpPolicy`."""

    def act(self, observations: Observations, masks: Masks, games: Games) -> NDArray[np.int64]:
        logits = self._run(observations.astype(np.float32), np.tanh)
        actions: NDArray[np.int64] = np.where(masks, logits, -np.inf).argmax(axis=1)
        return actions


def policy_agent(rules: Rules, options: EnvOptions, weights: Weights) -> Agent:
    return (MlpAgent if weights.network == "mlp" else MoveScoringAgent)(rules, options, weights)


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
