"""The statistics of the luck adjustment, on simulated games whose true win rate is known."""

import numpy as np
import pytest
from scipy.special import expit

from solitaire_agents.results.adjustment import adjust, adjusted_difference, is_far_from_zero
from solitaire_agents.results.intervals import wilson


def population(strength):
    rng = np.random.default_rng(0)
    chances = expit(strength + 4 * rng.standard_normal(100_000))
    return rng.random(len(chances)) < chances, chances - chances.mean()


@pytest.mark.parametrize("strength", [-6, 0, 9])
@pytest.mark.parametrize("size", [30, 300])
def test_the_estimate_is_unbiased_and_its_interval_covers_the_true_rate(strength, size):
    won, luck = population(strength)
    studies = np.random.default_rng(1).integers(len(won), size=(1000, size))
    found = [adjust(won[games], luck[games]) for games in studies]
    rates = np.array([adjustment.results.mean() for adjustment in found])
    assert abs(rates.mean() - won.mean()) < 3.5 * rates.std() / np.sqrt(len(rates))
    assert rates.std() < won[studies].mean(axis=1).std()
    assert np.mean([adjustment.ci95[0] <= won.mean() <= adjustment.ci95[1] for adjustment in found]) > 0.93
    assert np.mean([is_far_from_zero(luck[games]) for games in studies]) < 0.01


def test_a_games_coefficient_is_the_slope_in_the_other_games():
    won, luck = (array[:40] for array in population(0))
    slopes = [np.polyfit(np.delete(luck, game), np.delete(won, game), 1)[0] for game in range(40)]
    np.testing.assert_allclose(adjust(won, luck).results, won - slopes * luck)


@pytest.mark.parametrize(("wins", "games"), [(0, 100), (100, 100), (5, 10), (1, 1)])
def test_with_few_games_or_one_result_nothing_is_subtracted(wins, games):
    found = adjust(np.arange(games) < wins, np.linspace(0.5, -0.4, games))
    assert found[1:] == (0, wins / games, wilson(wins, games), 1)


def test_an_estimate_beyond_one_is_clipped_and_keeps_an_interval():
    won = np.arange(50) >= 5
    found = adjust(won, won - 1.3)
    assert found.results.mean() > 1 == found.win_rate == found.ci95[1] > found.ci95[0] > 0.9


def test_equal_results_give_an_interval_of_positive_width():
    difference, (low, high) = adjusted_difference(np.ones(50), np.ones(50))
    assert -0.1 < low < difference == 0 < high < 0.1


def test_a_large_shift_in_luck_is_detected_but_not_in_two_games():
    assert is_far_from_zero(population(0)[1][:30] + 0.5)
    assert not is_far_from_zero(np.array([0.5, 0.5001]))
