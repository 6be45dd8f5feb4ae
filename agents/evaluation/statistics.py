"""Intervals and tests for win rates. SciPy is imported late, because it takes most of a second."""

from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Interval = tuple[float, float]
Wins = NDArray[np.bool_] | NDArray[np.float64]
"""Each game's result, plain or adjusted for luck, with a row for each seed and a column for each deal."""

BOOTSTRAP_DRAWS = 100_000
_WEIGHTS_AT_ONCE = 2**20  # 8 MB


class Difference(NamedTuple):
    """One agent's win rate less another's, on the same deals."""

    difference: float
    ci95: Interval
    only_agent_won: int
    only_baseline_won: int
    mcnemar_p: float


class GroupDifference(NamedTuple):
    """One method's mean win rate less another's, where either has several seeds."""

    difference: float
    ci95: Interval


def wilson(wins: int, deals: int) -> Interval:
    from scipy.stats import binomtest

    low, high = binomtest(wins, deals).proportion_ci(0.95, method="wilson")
    return float(low), float(high)


def paired_difference(agent: NDArray[np.bool_], baseline: NDArray[np.bool_]) -> Difference:
    """Newcombe's interval for paired proportions, made of two Wilson intervals, and McNemar's exact test."""
    from scipy.stats import binomtest

    deals, both = len(agent), int((agent & baseline).sum())
    ours, theirs = int(agent.sum()), int(baseline.sum())
    only_ours, only_theirs = ours - both, theirs - both
    margins = ours * (deals - ours) * theirs * (deals - theirs)
    excess = both * (deals - ours - only_theirs) - only_ours * only_theirs
    correlation = (max(excess - deals / 2, 0) if excess > 0 else excess) / sqrt(margins) if margins else 0.0

    def reach(first: float, second: float) -> float:
        return sqrt(max(first**2 - 2 * correlation * first * second + second**2, 0))

    our_rate, their_rate = ours / deals, theirs / deals
    (our_low, our_high), (their_low, their_high) = wilson(ours, deals), wilson(theirs, deals)
    difference = (ours - theirs) / deals
    interval = (
        difference - reach(our_rate - our_low, their_high - their_rate),
        difference + reach(our_high - our_rate, their_rate - their_low),
    )
    discordant = only_ours + only_theirs
    p_value = float(binomtest(only_ours, discordant).pvalue) if discordant else 1.0
    return Difference(difference, interval, only_ours, only_theirs, p_value)


def group_interval(wins: Wins, draws: int = BOOTSTRAP_DRAWS) -> Interval:
    """The 95% interval of a method's mean win rate, over all its seeds and all deals."""
    return _bootstrap(wins.mean(axis=0), [wins], (0, 1), draws)


def group_difference(agent: Wins, baseline: Wins, draws: int = BOOTSTRAP_DRAWS) -> GroupDifference:
    """The deals are paired, and the two methods' seeds are independent."""
    gaps = agent.mean(axis=0) - baseline.mean(axis=0)
    return GroupDifference(float(gaps.mean()), _bootstrap(gaps, [agent, baseline], (-1, 1), draws))


def _bootstrap(by_deal: NDArray[np.float64], methods: list[Wins], bounds: Interval, draws: int) -> Interval:
    """A bootstrap of the mean of `by_deal`, over the deals and over each method's seeds.

    The deals get Rubin's Bayesian bootstrap. Half a deal at each bound joins them, as in Jeffreys' interval,
    so that an interval with no wins is not a point. The seeds get a parametric one, from Student's t:
    resampling three seeds never leaves their range, which misses the true mean one time in four.
    """
    rng = np.random.default_rng(0)
    values, counts = np.unique(by_deal, return_counts=True)
    concentrations = np.append(counts, [0.5, 0.5])
    values = np.append(values, bounds)
    step = max(_WEIGHTS_AT_ONCE // len(values), 1)
    means = np.concatenate(
        [rng.dirichlet(concentrations, min(step, draws - done)) @ values for done in range(0, draws, step)]
    )
    rates = [wins.mean(axis=1) for wins in methods if len(wins) > 1]
    variances = np.array([seeds.var(ddof=1) / len(seeds) for seeds in rates])
    if total := variances.sum():
        freedom = 1 / ((variances / total) ** 2 / [len(seeds) - 1 for seeds in rates]).sum()  # Welch's
        means += rng.standard_t(freedom, draws) * sqrt(total)
    (low, high), mean = np.quantile(means, [0.025, 0.975]).clip(*bounds), by_deal.mean()
    return float(min(low, mean)), float(max(high, mean))
