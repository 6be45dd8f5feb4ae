"""The difference of two win rates on the same deals, with Newcombe's interval and McNemar's test."""

from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .intervals import Interval, wilson


class Difference(NamedTuple):
    """An agent's win rate minus a baseline's, on the same deals.

    Attributes:
        difference: The difference in win rate, from −1 to 1.
        ci95: Newcombe's 95% confidence interval for paired proportions.
        only_agent_won: The number of deals that the agent won and the baseline did not.
        only_baseline_won: The number of deals that the baseline won and the agent did not.
        mcnemar_p: The two-sided p-value of McNemar's exact test.
    """

    difference: float
    ci95: Interval
    only_agent_won: int
    only_baseline_won: int
    mcnemar_p: float


class GroupDifference(NamedTuple):
    """A method's mean win rate minus a baseline's, for seed groups or for luck-adjusted results.

    Attributes:
        difference: The difference in mean win rate, from −1 to 1.
        ci95: Its 95% confidence interval.
    """

    difference: float
    ci95: Interval


def paired_difference(agent: NDArray[np.bool_], baseline: NDArray[np.bool_]) -> Difference:
    """Compare two agents' wins on the same deals, with Newcombe's interval and McNemar's exact test."""
    from scipy.stats import binomtest

    deals = len(agent)
    agent_wins = int(agent.sum())
    baseline_wins = int(baseline.sum())
    both = int((agent & baseline).sum())
    only_agent = agent_wins - both
    only_baseline = baseline_wins - both
    correlation = _corrected_phi(both, only_agent, only_baseline, deals)

    def margin(first: float, second: float) -> float:
        """Combine one margin of each Wilson interval into a margin of the difference."""
        return sqrt(max(first**2 - 2 * correlation * first * second + second**2, 0))

    agent_rate = agent_wins / deals
    baseline_rate = baseline_wins / deals
    agent_low, agent_high = wilson(agent_wins, deals)
    baseline_low, baseline_high = wilson(baseline_wins, deals)
    difference = (agent_wins - baseline_wins) / deals
    interval = (
        difference - margin(agent_rate - agent_low, baseline_high - baseline_rate),
        difference + margin(agent_high - agent_rate, baseline_rate - baseline_low),
    )
    discordant = only_agent + only_baseline
    p_value = float(binomtest(only_agent, discordant).pvalue) if discordant else 1.0
    return Difference(difference, interval, only_agent, only_baseline, p_value)


def _corrected_phi(both: int, only_agent: int, only_baseline: int, deals: int) -> float:
    """Return the phi coefficient of the 2×2 table of wins, with Newcombe's continuity correction."""
    neither = deals - both - only_agent - only_baseline
    totals = (both + only_agent) * (neither + only_baseline) * (both + only_baseline) * (neither + only_agent)
    if totals == 0:
        return 0.0
    determinant: float = both * neither - only_agent * only_baseline
    if determinant > 0:
        determinant = max(determinant - deals / 2, 0)
    return determinant / sqrt(totals)
