"""`win_probability`."""

import numpy as np
import pytest
from support import board_of

from solitaire_agents import evaluate_agent, win_probability
from solitaire_agents.search.boards import deal_rows
from solitaire_agents.search.probability import WinEstimator
from solitaire_env import VALIDATION_DEALS, VARIANTS, Game, Rules, Simulator

pytestmark = pytest.mark.xdist_group("probability")  # These tests share one set of games.


def games_of_search(rules, count):
    """The boards at the start of each round, of shape (rounds, games, size)."""
    sim, estimator = Simulator(rules, perfect_information=True), WinEstimator(rules)
    boards, stocks = np.hsplit(sim.observe(sim.start(VALIDATION_DEALS[:count])).observations, [174])
    rounds = [boards.copy()]
    for rows in np.hsplit(stocks.astype(np.int8), 12)[: rules.ranks - rules.opening_rows]:
        found, chosen = estimator.choose(rounds[-1])
        rounds.append(deal_rows(rules, found.boards[chosen], rows))
    return np.array(rounds)


@pytest.fixture(scope="module")
def titan():
    return games_of_search(VARIANTS["titan"], 120)


def test_after_the_last_deal_it_is_the_result_of_search(titan):
    won = evaluate_agent("titan", "search", nodes=3000, deals=20, split="validation").won
    gaps = won - win_probability("titan", titan[-1, :20])
    assert sorted(gaps) == [0] * 19 + [1]  # The search gives up in one, which greedy play then wins.


def test_it_predicts_the_games_of_search_and_better_as_they_go_on(titan):
    won = win_probability("titan", titan[-1])
    chances = [win_probability("titan", boards, samples=8) for boards in titan[[0, 5, 9]]]
    errors = [np.mean((predicted - won) ** 2) for predicted in chances]
    assert won.var() > errors[0] > errors[1] > errors[2]
    assert errors[1] < 0.18
    assert all(abs(predicted.mean() - won.mean()) < 0.08 for predicted in chances)


@pytest.mark.parametrize(
    "rules",
    [*list(VARIANTS.values())[1:], Rules.of("miss-milligan", ranks=8, move_runs=False, deal_when="stuck")],
)
def test_its_mean_is_the_win_rate_under_other_rules(rules):
    games = games_of_search(rules, 30)
    chances, won = win_probability(rules, games[-4], samples=4), win_probability(rules, games[-1])
    assert abs(chances.mean() - won.mean()) < 0.15
    assert np.mean((chances - won) ** 2) < 0.16


def test_a_board_gets_one_number_in_any_batch_and_for_any_order_of_its_stock(titan):
    boards = titan[:, :3].reshape(-1, 174)[np.random.default_rng(0).permutation(33)]
    together = win_probability("titan", boards, samples=4)
    assert together.tolist() == [win_probability("titan", board, samples=4)[0] for board in boards]
    short = Rules.of("titan", ranks=9, move_runs=False)
    sim, game = Simulator(short, perfect_information=True), Game(short, deal=1_000_000)
    shown = sim.observe(sim.from_games([game, game.redealt(1)])).observations
    assert {*win_probability(short, shown, samples=4)} == {*win_probability(short, board_of(game), samples=4)}


def test_finished_games_empty_batches_and_bad_input():
    won = board_of(Game.parse("foundations: KC KC KD KD KH KH KS KS", "titan"))
    assert win_probability("titan", won).tolist() == [1]
    assert win_probability("titan", np.zeros((0, 174), np.uint8)).shape == (0,)
    with pytest.raises(ValueError, match="samples must be"):
        win_probability("titan", won, samples=0)
    with pytest.raises(ValueError, match="not a position of titan ranks=5"):
        win_probability(Rules.of("titan", ranks=5), won)
