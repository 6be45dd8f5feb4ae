"""Fitting the calibration of win probabilities."""

import numpy as np
import pytest

from solitaire_agents.search.calibration import calibrate, fit_logistic


def test_a_fit_recovers_the_slope_and_the_intercept():
    rng = np.random.default_rng(0)
    logits = rng.normal(3, 1.5, 20_000)
    won = rng.random(len(logits)) < 1 / (1 + np.exp(4 - 1.7 * logits))
    assert fit_logistic(logits, won) == pytest.approx((1.7, -4), rel=0.05)


@pytest.mark.parametrize("result", [0, 1])
def test_a_fit_is_finite_if_all_games_have_one_result(result):
    logits = np.linspace(-2, 2, 200)
    chances = calibrate([fit_logistic(logits, np.full(200, result))], 1, logits)
    assert 0 < np.abs(chances - result).mean() < 0.01
