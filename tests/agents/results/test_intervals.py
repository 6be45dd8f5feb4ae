"""Confidence intervals for a win rate."""

import numpy as np
import pytest

from solitaire_agents.results.intervals import wilson


def test_the_wilson_interval_solves_its_defining_equation():
    for limit in wilson(81, 263):
        assert abs(81 / 263 - limit) == pytest.approx(1.959964 * np.sqrt(limit * (1 - limit) / 263))
    assert wilson(0, 20) == pytest.approx((0, 1.959964**2 / (20 + 1.959964**2)))
