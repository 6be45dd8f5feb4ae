"""Confidence intervals for a win rate and for a mean.

SciPy is imported inside the functions, because the import takes most of a second.
"""

from math import sqrt

import numpy as np
from numpy.typing import NDArray

Interval = tuple[float, float]
Numbers = NDArray[np.float64]
_NORMAL_QUANTILE = 1.959963984540054


def format_interval(interval: Interval, sign: str = "") -> str:
    """Format an interval as percentages. With `sign="+"`, positive limits show their sign too."""
    return " to ".join(f"{limit:{sign}z.1%}" for limit in interval)


def wilson(wins: float, games: float, quantile: float = _NORMAL_QUANTILE) -> Interval:
    """Return the 95% Wilson score interval of a win rate. An effective number of games may be fractional."""
    rate = wins / games
    scale = 2 * (games + quantile**2)
    centre = (2 * games * rate + quantile**2) / scale
    margin = quantile / scale * sqrt(4 * games * rate * (1 - rate) + quantile**2)
    low = centre - margin if rate > 0 else 0.0
    high = centre + margin if rate < 1 else 1.0
    return low, high


def mean_interval(values: Numbers, extra_square: float = 0) -> Interval | None:
    """Return Student's 95% interval for a mean, or None if there are fewer than two values."""
    count = len(values)
    if count < 2:
        return None
    margin = t_quantile(count) * sqrt((sum_of_squares(values) + extra_square) / (count * (count - 1)))
    return float(values.mean()) - margin, float(values.mean()) + margin


def sum_of_squares(values: Numbers) -> float:
    return float(((values - values.mean()) ** 2).sum())


def t_quantile(count: int) -> float:
    """The multiple of a standard error that gives a 95% interval for the mean of `count` values."""
    from scipy.special import stdtrit

    return float(stdtrit(count - 1, 0.975))
