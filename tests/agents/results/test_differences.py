"""The difference of two win rates on the same deals."""

import numpy as np
import pytest

from solitaire_agents.results.differences import paired_difference


def test_mcnemars_test_is_the_exact_binomial_one():
    agent, baseline = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [36, 9, 1, 4], axis=1).astype(bool)
    paired = paired_difference(agent, baseline)
    assert (paired.difference, paired.only_agent_won, paired.only_baseline_won) == (8 / 50, 9, 1)
    assert paired.mcnemar_p == pytest.approx(2 * (1 + 10) / 2**10)
    assert paired_difference(agent, agent).mcnemar_p == 1


def test_the_paired_interval_has_95_percent_coverage():
    cells = np.random.default_rng(0).choice(4, size=(600, 200), p=[0.4, 0.15, 0.05, 0.4])
    intervals = [paired_difference(row < 2, row % 2 == 0).ci95 for row in cells]
    assert 0.93 <= np.mean([low <= 0.1 <= high for low, high in intervals]) <= 0.975
