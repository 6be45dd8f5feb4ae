"""Luck as a control variate: adjusted results, their intervals, and the test for too much luck."""

from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..evaluation.statistics import Interval, wilson

Numbers = NDArray[np.float64]

_FEWEST_GAMES = 20
_LARGEST_COEFFICIENT = 1.5
_EXTRA_SQUARE = 1.0
"""Added to each sum of squares. Most of the adjusted variance comes from rare games whose result the luck
does not explain, and a small study may contain none. This counts one such game."""
_ALARM_ERRORS = 3.3
_ALARM_EXTRA_SQUARES = 4.0
"""Where nearly every game is won, or lost, luck is very skewed, and a plain t-test raises false alarms. These
values keep their rate near one study in a thousand even if a study contains none of the rare games."""


class Adjustment(NamedTuple):
    results: Numbers
    """For each game, its result less its coefficient times its luck."""
    coefficient: float
    """The mean of the games' coefficients."""
    win_rate: float
    ci95: Interval
    variance_ratio: float
    """The variance of the plain results over that of the adjusted ones."""


def adjust(won: NDArray[np.bool_], luck: Numbers) -> Adjustment:
    """Subtract the luck from results. The interval is Wilson's, for as many games as these are worth."""
    coefficients = _cross_fitted_coefficients(won, luck)
    results = won - coefficients * luck
    if not coefficients.any():
        return Adjustment(results, 0.0, float(won.mean()), wilson(int(won.sum()), len(won)), 1.0)
    plain = _sum_of_squares(won.astype(np.float64))
    adjusted = _sum_of_squares(results)
    games = len(won) * (plain + _EXTRA_SQUARE) / (adjusted + _EXTRA_SQUARE)
    rate = float(results.mean().clip(0, 1))
    interval = _score_interval(rate, games, _t_quantile(len(won)))
    return Adjustment(results, float(coefficients.mean()), rate, interval, plain / adjusted)


def adjusted_difference(agent: Numbers, baseline: Numbers) -> tuple[float, Interval]:
    """The mean difference of two agents' adjusted results on the same deals, and its 95% interval."""
    gaps = agent - baseline
    interval = mean_interval(gaps, _EXTRA_SQUARE) or (-1, 1)
    difference, low, high = np.clip([gaps.mean(), *interval], -1, 1).tolist()
    return difference, (low, high)


def luck_interval(luck: Numbers) -> Interval | None:
    return mean_interval(luck, _EXTRA_SQUARE)


def mean_interval(values: Numbers, extra_square: float = 0) -> Interval | None:
    """Student's 95% interval for a mean. One value gives none."""
    count = len(values)
    if count < 2:
        return None
    reach = _t_quantile(count) * sqrt((_sum_of_squares(values) + extra_square) / (count * (count - 1)))
    return float(values.mean()) - reach, float(values.mean()) + reach


def is_far_from_zero(luck: Numbers) -> bool:
    """Whether the mean luck is further from zero than chance explains."""
    return bool(abs(luck.sum()) > _ALARM_ERRORS * sqrt(_sum_of_squares(luck) + _ALARM_EXTRA_SQUARES))


def _cross_fitted_coefficients(won: NDArray[np.bool_], luck: Numbers) -> Numbers:
    """For each game, the regression slope of the result on the luck in all other games.

    A game's coefficient is independent of its luck, so the adjustment adds no bias. It is 0 if the other
    games are too few, or all have the same result.
    """
    others = len(won) - 1
    coefficients = np.zeros(len(won))
    if len(won) < _FEWEST_GAMES:
        return coefficients
    wins = won.sum() - won
    total_luck = luck.sum() - luck
    covariance = won @ luck - won * luck - wins * total_luck / others
    variance = luck @ luck - luck**2 - total_luck**2 / others
    can_fit = (np.minimum(wins, others - wins) > 0) & (variance > 1e-9)
    np.divide(covariance, variance, out=coefficients, where=can_fit)
    return coefficients.clip(0, _LARGEST_COEFFICIENT)


def _score_interval(rate: float, games: float, quantile: float) -> Interval:
    """Wilson's interval for a number of games that need not be whole, which SciPy does not accept."""
    weight = quantile**2 / games
    centre = (rate + weight / 2) / (1 + weight)
    reach = sqrt(weight * rate * (1 - rate) + weight**2 / 4) / (1 + weight)
    return max(min(centre - reach, rate), 0.0), min(max(centre + reach, rate), 1.0)


def _sum_of_squares(values: Numbers) -> float:
    return float(((values - values.mean()) ** 2).sum())


def _t_quantile(games: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(games - 1, 0.975))
