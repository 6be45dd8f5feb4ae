"""Intervals and tests for win rates. SciPy is imported late, because it takes most of a second."""

from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Interval = tuple[float, float]


class Difference(NamedTuple):
    """One agent's win rate less another's, on the same deals."""

    difference: float
    ci95: Interval
    only_agent_won: int
    only_baseline_won: int
    mcnemar_p: float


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
