"""Confidence intervals and tests for win rates, and luck as a control variate.

SciPy is imported inside the functions, because the import takes most of a second.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Interval = tuple[float, float]
Numbers = NDArray[np.float64]
Wins = NDArray[np.bool_] | NDArray[np.float64]
"""Each game's result, plain or adjusted for luck, with a row for each seed and a column for each deal."""

BOOTSTRAP_DRAWS = 100_000
_NORMAL_QUANTILE = 1.959963984540054
_WEIGHTS_AT_ONCE = 2**20  # 8 MB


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


def format_interval(interval: Interval, sign: str = "") -> str:
    """Format an interval as percentages. With `sign="+"`, positive limits show their sign too."""
    return " to ".join(f"{limit:{sign}z.1%}" for limit in interval)


def wilson(wins: float, games: float, quantile: float = _NORMAL_QUANTILE) -> Interval:
    """Return the 95% Wilson score interval of a win rate. An effective number of games may be fractional."""
    rate = wins / games
    scale = 2 * (games + quantile**2)
    centre = (2 * games * rate + quantile**2) / scale
    margin = quantile / scale * sqrt(4 * games * rate * (1 - rate) + quantile**2)
    return centre - margin if rate > 0 else 0.0, centre + margin if rate < 1 else 1.0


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
