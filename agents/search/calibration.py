"""Calibrations: logistic regressions that turn the search's logits into win probabilities."""

import json
from functools import cache
from importlib.resources import files
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from solitaire_env.engine.rules import Rules, describe_rules

from .rating import Logits, sigmoid

Calibration: TypeAlias = list[tuple[float, float]]
"""A slope and an intercept for one row of stock, for two rows, and so on."""

# A weak Gaussian prior keeps the fit finite if all games have the same result.
_PRIOR_MEAN = np.array([1.0, 0.0])
_PRIOR_PRECISION = np.array([1.0, 0.05])
_MAX_ITERATIONS = 2000
_TOLERANCE = 1e-6


def shipped_calibration(rules: Rules) -> Calibration | None:
    """The calibration of a built-in variant, or None for any other rules."""
    return _shipped_calibrations().get(describe_rules(rules))


@cache
def _shipped_calibrations() -> dict[str, Calibration]:
    text = (files("solitaire_agents") / "weights" / "calibration.json").read_text("utf-8")
    calibrations: dict[str, Calibration] = json.loads(text)
    return calibrations


def calibrate(calibration: Calibration, stock_rows: int, logits: Logits) -> NDArray[np.float64]:
    """The win probabilities of boards that have these logits, and this many rows in their stock."""
    slope, intercept = calibration[stock_rows - 1]
    return sigmoid(slope * logits.astype(np.float64) + intercept)


def fit_logistic(logits: Logits, won: ArrayLike) -> tuple[float, float]:
    """The slope and the intercept of a logistic regression of games' results on their logits.

    This is Newton's method with an upper bound on the Hessian (Böhning and Lindsay), so it always converges.
    """
    mean = float(logits.mean())
    inputs = np.column_stack([logits - mean, np.ones(len(logits))])
    hessian_bound = inputs.T @ inputs / 4 + np.diag(_PRIOR_PRECISION)
    weights = _PRIOR_MEAN.copy()
    for _ in range(_MAX_ITERATIONS):
        errors = np.subtract(won, sigmoid(inputs @ weights))
        gradient = inputs.T @ errors - _PRIOR_PRECISION * (weights - _PRIOR_MEAN)
        step = np.linalg.solve(hessian_bound, gradient)
        weights += step
        if np.abs(step).max() < _TOLERANCE:
            break
    slope, intercept_at_mean = weights.tolist()
    return slope, intercept_at_mean - slope * mean
