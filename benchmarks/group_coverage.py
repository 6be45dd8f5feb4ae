"""The coverage of a seed group's 95% intervals: how often they contain the true value in simulated studies.

python benchmarks/group_coverage.py [studies]
"""

import sys
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from solitaire_agents.results.bootstrap import group_difference, group_interval

DRAWS = 4000
DEAL_SPREAD = 2.0  # The standard deviation of a deal's effect on the log-odds, shared by all agents.


class Method(NamedTuple):
    """A game's log-odds are the method's skill plus normal effects of its seed and its deal."""

    skill: float
    seed_spread: float
    failures: float = 0.0
    """The share of runs that learn nothing."""

    def play(self, seeds, deals, rng):
        chances = expit(self.skill + rng.normal(0, self.seed_spread, (seeds, 1)) + deals)
        draws = rng.random(chances.shape)
        has_learned = rng.random((seeds, 1)) >= self.failures
        return has_learned & (draws < chances)


@cache
def win_rate(method):
    """Return the method's true win rate, by Gauss–Hermite quadrature."""
    points, weights = np.polynomial.hermite_e.hermegauss(80)
    chances = expit(method.skill + points * np.hypot(method.seed_spread, DEAL_SPREAD))
    return (1 - method.failures) * np.average(chances, weights=weights)


CASES = {
    "3 seeds, std 0": (3, 1000, Method(-1.3, 0.0)),
    "3 seeds, std 1 point": (3, 1000, Method(-1.3, 0.075)),
    "3 seeds, std 4 points": (3, 1000, Method(-1.3, 0.3)),
    "3 seeds, std 10 points": (3, 1000, Method(-1.3, 0.8)),
    "3 seeds, std 4 points, 100 deals": (3, 100, Method(-1.3, 0.3)),
    "3 seeds, 0.1% won": (3, 1000, Method(-8.9, 0.3)),
    "2 seeds, std 4 points": (2, 1000, Method(-1.3, 0.3)),
    "5 seeds, std 4 points": (5, 1000, Method(-1.3, 0.3)),
    "10 seeds, std 4 points": (10, 1000, Method(-1.3, 0.3)),
    "3 seeds, one run in five fails": (3, 1000, Method(-1.3, 0.075, 0.2)),
    "10 seeds, one run in five fails": (10, 1000, Method(-1.3, 0.075, 0.2)),
}


def plain_bootstrap(wins, rng):
    """Resample the seeds and the deals, and take percentiles."""
    patterns, counts = np.unique(wins, axis=1, return_counts=True)
    deals = rng.multinomial(counts.sum(), counts / counts.sum(), DRAWS // 4)
    seeds = rng.multinomial(len(wins), np.ones(len(wins)) / len(wins), DRAWS // 4)
    return np.quantile(((seeds @ patterns.astype(float)) * deals).sum(axis=1) / wins.size, [0.025, 0.975])


def study(seeds, deal_count, method, rng):
    """Return whether each of four intervals contains its true value, and the width of the first."""
    deals = rng.normal(0, DEAL_SPREAD, deal_count)
    rival = method._replace(skill=method.skill - 0.3)
    fixed = Method(rival.skill, 0.0)
    wins = method.play(seeds, deals, rng)
    truth = win_rate(method)
    mean_interval = group_interval(wins, DRAWS)
    intervals = [
        (truth, mean_interval),
        (truth - win_rate(rival), group_difference(wins, rival.play(seeds, deals, rng), DRAWS).ci95),
        (truth - win_rate(fixed), group_difference(wins, fixed.play(1, deals, rng), DRAWS).ci95),
        (truth, plain_bootstrap(wins, rng)),
    ]
    covered = [low <= value <= high for value, (low, high) in intervals]
    return [*covered, mean_interval[1] - mean_interval[0]]


if __name__ == "__main__":
    studies = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    rng = np.random.default_rng(0)
    print("| study | mean | minus a group | minus one agent | plain bootstrap's mean | width |")
    for name, case in CASES.items():
        figures = np.mean([study(*case, rng) for _ in range(studies)], axis=0)
        print(f"| {name} |", *(f"{figure:.1%} |" for figure in figures), flush=True)
