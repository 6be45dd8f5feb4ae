"""Confidence intervals for seed groups."""

import tracemalloc
from functools import partial

import numpy as np
import pytest
from scipy import stats

from solitaire_agents import evaluate_agent
from solitaire_agents.results.bootstrap import group_difference, group_interval
from solitaire_agents.results.intervals import wilson
from solitaire_env import Rules

SHORT = Rules.of("titan", ranks=6)
evaluate = partial(
    evaluate_agent, SHORT, deals=40, max_episode_steps=150, env_options={"observation": "menu"}
)


@pytest.fixture
def seeds():
    return [evaluate("random", seed=seed, out=f"seed{seed}.jsonl") for seed in range(3)]


def test_intervals_for_three_seeds_have_95_percent_coverage():
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(400):
        deals = rng.uniform(-0.15, 0.15, 500)
        ours, theirs = (rng.random((3, 500)) < rng.normal(rate, 0.06, (3, 1)) + deals for rate in (0.5, 0.4))
        intervals = [group_interval(ours, 1000), group_difference(ours, theirs, 1000).ci95]
        covered.append(
            [low <= truth <= high for (low, high), truth in zip(intervals, (0.5, 0.1), strict=True)]
        )
    assert np.mean(covered, axis=0) == pytest.approx([0.955, 0.955], abs=0.03)


def test_the_interval_is_students_for_very_many_deals_and_wilsons_for_equal_seeds():
    rates = np.array([0.30, 0.33, 0.39])
    wins = np.random.default_rng(0).random((3, 200_000)) < rates[:, None]
    assert group_interval(wins) == pytest.approx(stats.ttest_1samp(rates, 0).confidence_interval(), abs=0.005)
    welch = stats.ttest_ind(rates, rates[:2], equal_var=False).confidence_interval()
    assert group_difference(wins, wins[:2]).ci95 == pytest.approx(welch, abs=0.005)
    assert group_interval(np.tile(np.arange(1000) < 300, (3, 1))) == pytest.approx(
        wilson(300, 1000), abs=0.001
    )


def test_deals_that_are_easy_for_both_cancel_in_a_difference():
    wins = np.tile(np.arange(1000) < 500, (3, 1))
    assert group_difference(wins, wins[:1]).ci95 == pytest.approx((0, 0), abs=0.003)


def test_the_interval_for_no_wins_has_a_positive_upper_limit():
    low, high = group_interval(np.zeros((3, 1000), bool))
    assert (low, high) == (0, pytest.approx(0.0025, abs=0.0002))


def test_unequal_groups_are_bootstrapped_in_little_memory():
    rng = np.random.default_rng(0)
    chances = rng.random(3000)
    ours, theirs = (rng.random((seeds, 3000)) < chances for seeds in (19, 23))
    tracemalloc.start()
    interval = group_difference(ours, theirs, 30_000).ci95
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    # These values come from release 1.1.0, which drew all the weights at once.
    assert interval == pytest.approx((-0.011189954622649372, 0.0037679622388034676), abs=1e-12)
