"""Luck as a control variate: win rates and differences from which the luck of the cards is subtracted."""

from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .intervals import Interval, Numbers, mean_interval, sum_of_squares, t_quantile, wilson

_MIN_GAMES = 20
_MAX_COEFFICIENT = 1.5
_EXTRA_SQUARE = 1.0
"""A pseudo-observation that is added to each sum of squares. Most of the adjusted variance comes from rare
games whose result the luck does not explain. A small sample may contain none, so one such game is added."""
_TEST_STANDARD_ERRORS = 3.3
_TEST_EXTRA_SQUARES = 4.0
"""If nearly every game is won, or nearly every game is lost, luck is very skewed and a plain t-test gives too
many false positives. These two values keep the false positive rate near 0.1%, even for a sample that contains
none of the rare games."""


class Adjustment(NamedTuple):
    """Results and a win rate that are adjusted for luck."""

    results: Numbers
    """For each game, `won - coefficient * luck`, with that game's own coefficient."""
    coefficient: float
    """The mean of the games' coefficients."""
    win_rate: float
    ci95: Interval
    variance_ratio: float
    """The variance of the plain results divided by that of the adjusted ones."""


def adjust(won: NDArray[np.bool_], luck: Numbers) -> Adjustment:
    """Subtract the luck from the results. The interval is Wilson's, for the effective sample size."""
    coefficients = _cross_fitted_coefficients(won, luck)
    results = won - coefficients * luck
    if not coefficients.any():
        return Adjustment(results, 0.0, float(won.mean()), wilson(int(won.sum()), len(won)), 1.0)
    plain = sum_of_squares(won.astype(np.float64))
    adjusted = sum_of_squares(results)
    effective_games = len(won) * (plain + _EXTRA_SQUARE) / (adjusted + _EXTRA_SQUARE)
    rate = float(results.mean().clip(0, 1))
    interval = wilson(rate * effective_games, effective_games, t_quantile(len(won)))
    return Adjustment(results, float(coefficients.mean()), rate, interval, plain / adjusted)


def adjusted_difference(agent: Numbers, baseline: Numbers) -> tuple[float, Interval]:
    """Return the mean difference of two agents' adjusted results on the same deals, and its 95% interval."""
    differences = agent - baseline
    interval = mean_interval(differences, _EXTRA_SQUARE) or (-1, 1)
    difference, low, high = np.clip([differences.mean(), *interval], -1, 1).tolist()
    return difference, (low, high)


def luck_interval(luck: Numbers) -> Interval | None:
    return mean_interval(luck, _EXTRA_SQUARE)


def is_far_from_zero(luck: Numbers) -> bool:
    """Whether the mean luck is further from zero than chance explains."""
    return bool(abs(luck.sum()) > _TEST_STANDARD_ERRORS * sqrt(sum_of_squares(luck) + _TEST_EXTRA_SQUARES))


def _cross_fitted_coefficients(won: NDArray[np.bool_], luck: Numbers) -> Numbers:
    """Return, for each game, the leave-one-out regression slope of the result on the luck.

    A game's coefficient is independent of its own luck, so the adjustment adds no bias. The coefficient is 0
    if there are too few other games, or if they all have the same result.
    """
    others = len(won) - 1
    coefficients = np.zeros(len(won))
    if len(won) < _MIN_GAMES:
        return coefficients
    # Each of these sums is over all the other games.
    wins = won.sum() - won
    total_luck = luck.sum() - luck
    covariance = won @ luck - won * luck - wins * total_luck / others
    variance = luck @ luck - luck**2 - total_luck**2 / others
    can_fit = (np.minimum(wins, others - wins) > 0) & (variance > 1e-9)
    np.divide(covariance, variance, out=coefficients, where=can_fit)
    return coefficients.clip(0, _MAX_COEFFICIENT)
