"""Confidence intervals for seed groups, which allow for the variation over both seeds and deals."""

from math import sqrt

import numpy as np
from numpy.typing import NDArray

from .differences import GroupDifference
from .intervals import Interval

Wins = NDArray[np.bool_] | NDArray[np.float64]
"""Each game's result, plain or adjusted for luck, with a row for each seed and a column for each deal."""

BOOTSTRAP_DRAWS = 100_000
_WEIGHTS_AT_ONCE = 2**20  # 8 MB


def group_interval(wins: Wins, draws: int = BOOTSTRAP_DRAWS) -> Interval:
    """Return the 95% interval of a method's mean win rate, allowing for variation over seeds and deals."""
    return _bootstrap(wins.mean(axis=0), [wins], (0, 1), draws)


def group_difference(agent: Wins, baseline: Wins, draws: int = BOOTSTRAP_DRAWS) -> GroupDifference:
    """Compare two methods' mean win rates. The deals are paired, and the seeds are independent."""
    differences = agent.mean(axis=0) - baseline.mean(axis=0)
    return GroupDifference(
        float(differences.mean()), _bootstrap(differences, [agent, baseline], (-1, 1), draws)
    )


def _bootstrap(by_deal: NDArray[np.float64], methods: list[Wins], bounds: Interval, draws: int) -> Interval:
    """Return a 95% bootstrap interval for the mean of `by_deal`, over deals and each method's seeds.

    The deals are resampled with Rubin's Bayesian bootstrap. As in Jeffreys' interval, a pseudo-count of 0.5
    is added at each bound, so that the interval has a positive width even without any wins.

    The seeds are resampled with a parametric bootstrap from Student's t distribution. A nonparametric
    resample of three seeds always lies within their range, which misses the true mean one time in four.
    """
    rng = np.random.default_rng(0)
    values, counts = np.unique(by_deal, return_counts=True)
    concentrations = np.append(counts, [0.5, 0.5])
    values = np.append(values, bounds)
    step = max(_WEIGHTS_AT_ONCE // len(values), 1)
    means = np.concatenate(
        [rng.dirichlet(concentrations, min(step, draws - done)) @ values for done in range(0, draws, step)]
    )

    seed_rates = [wins.mean(axis=1) for wins in methods if len(wins) > 1]
    variances = np.array([rates.var(ddof=1) / len(rates) for rates in seed_rates])
    total_variance = variances.sum()
    if total_variance:
        # This is the Welch-Satterthwaite equation.
        shares = variances / total_variance
        degrees_of_freedom = 1 / (shares**2 / [len(rates) - 1 for rates in seed_rates]).sum()
        means += rng.standard_t(degrees_of_freedom, draws) * sqrt(total_variance)

    low, high = np.quantile(means, [0.025, 0.975]).clip(*bounds)
    mean = by_deal.mean()
    return float(min(low, mean)), float(max(high, mean))
