"""Masks and steps commute with `permute`."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ANY_RULES, any_positions

from solitaire_env import VARIANTS, Game, Rules, Simulator, game_from_board, permute, sample_actions

SIM = Simulator("titan", perfect_information=True)
BOARDS = SIM.observe(SIM.start(range(3))).observations
ALL_ORDERS = list(permutations(range(4)))
COLOUR_ORDERS = [order for order in ALL_ORDERS if {order[0], order[3]} in ({0, 3}, {1, 2})]


def check_commutes(game, seed):
    sim, rng, count = Simulator(game.rules, perfect_information=True), np.random.default_rng(seed), 6
    orders = {
        "suits": rng.choice(ALL_ORDERS if game.rules.build == "any-suit" else COLOUR_ORDERS, count),
        "columns": rng.permuted(np.tile(np.arange(8), (count, 1)), axis=1),
    }
    step = sim.observe(sim.from_games([game] * count))
    twin = permute(game.rules, step.observations, **orders)
    other = sim.observe(sim.from_observations(twin.boards, 0))
    for _ in range(40):
        assert np.array_equal(np.take_along_axis(other.masks, twin.actions, axis=1), step.masks)
        actions = sample_actions(step.masks, rng)
        step = sim.step(step.states, actions)
        other = sim.step(other.states, twin.actions[np.arange(count), actions])
        assert np.array_equal(permute(game.rules, step.observations, **orders).boards, other.observations)
        assert np.array_equal(step.rewards, other.rewards)
    hidden = permute(game.rules, step.observations[:, :174], **orders)
    assert np.array_equal(hidden.boards, other.observations[:, :174])


@pytest.mark.parametrize("variant", VARIANTS)
def test_masks_and_steps_commute_in_each_variant(variant):
    check_commutes(Game(variant, deal=0), seed=0)


@given(any_positions() | ANY_RULES.map(lambda rules: Game(rules, deal=1)), st.integers(0, 2**32))
def test_masks_and_steps_commute_under_any_rules(game, seed):
    check_commutes(game, seed)


def test_each_entry_says_what_that_suit_or_column_becomes():
    sim, rules = Simulator("titan", rules={"ranks": 4}), Rules(ranks=4)
    game = Game.parse("foundations: 4C 4C 4D 4D 4H 4H 4S AS\nt0: 4S 2S\nt1: 3S", rules)
    states = sim.from_games(game)
    twin = permute(rules, sim.observe(states).observations[0], suits=[1, 3, 0, 2], columns=[*range(1, 8), 0])
    expected = Game.parse("foundations: 4C 4C 4D 4D 4S 4S 4H AH\nt1: 4H 2H\nt2: 3H", rules)
    assert game_from_board(twin.boards, rules) == expected
    moves = [str(move) for move in sim.moves(states)]
    becomes = {moves[old]: moves[new] for old, new in enumerate(twin.actions)}
    assert [becomes[move] for move in ("t0>t7:2", "f4C>t1", "deal")] == ["t1>t0:2", "f4D>t2", "deal"]


@pytest.mark.parametrize(("name", "order"), [("suits", [3, 2, 1, 0]), ("columns", [1, 2, 0, 3, 4, 5, 7, 6])])
def test_one_permutation_serves_a_batch_of_any_shape_and_one_board_takes_many(name, order):
    each = [permute("titan", board, **{name: order}) for board in BOARDS]
    assert not np.array_equal(each[0].boards, BOARDS[0])
    together = permute("titan", BOARDS[None], **{name: order})
    assert np.array_equal(together.boards, [[twin.boards for twin in each]])
    assert np.array_equal(together.actions, [[twin.actions for twin in each]])
    assert np.array_equal(permute("titan", BOARDS[0], **{name: [order] * 2}).boards, [each[0].boards] * 2)
    assert permute("titan", BOARDS[:0], **{name: order}).actions.shape == (0, 1153)


@pytest.mark.parametrize("order", sorted(set(ALL_ORDERS) - set(COLOUR_ORDERS)))
def test_suits_that_change_which_cards_build_on_which_are_refused(order):
    with pytest.raises(ValueError, match="changes which cards build on which"):
        permute("titan", BOARDS, suits=[[0, 1, 2, 3], order, [3, 2, 1, 0]])


@pytest.mark.parametrize(
    ("orders", "cause"),
    [
        ({"suits": [0, 1, 2, 2]}, "each of 0 to 3 once"),
        ({"suits": "SHDC"}, "must be integers"),
        ({"suits": [0.0, 1.0, 2.0, 3.0]}, "must be integers"),
        ({"columns": range(1, 9)}, "each of 0 to 7 once"),
        ({"columns": range(7)}, r"shape \(..., 8\)"),
        ({"columns": [range(8)] * 2}, "one for each"),
    ],
)
def test_a_bad_permutation_is_refused(orders, cause):
    with pytest.raises(ValueError, match=cause):
        permute("titan", BOARDS, **orders)
