"""No input to the public API makes a kernel index out of bounds. `make test-bounds` checks every index."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from model import RANKS
from support import ANY_RULES, any_positions

from solitaire_agents import make_agent
from solitaire_env import (
    VARIANTS,
    Game,
    Simulator,
    SolitaireVectorEnv,
    card_tokens,
    game_from_board,
    move_features,
    permute,
    position_features,
    sample_actions,
)
from solitaire_env.engine.checks import InputError

ASCENDING = [rank + suit for rank in RANKS for suit in "CDHS" * 2]
TALL = [
    Game.parse(f"t0: {' '.join(ASCENDING[:height])}\nt1: {' '.join(ASCENDING[height:])}", "titan")
    for height in (103, 104)
]


def observed(game, **options):
    sim = Simulator(game.rules, **options)
    return sim.observe(sim.from_games(game))


@settings(max_examples=150)
@given(any_positions(), st.booleans())
@example(TALL[0], False)
@example(TALL[1], True)
def test_any_position_has_finite_features(game, perfect_information):
    _, boards, masks, *_ = observed(game, perfect_information=perfect_information)
    assert np.isfinite(move_features(game.rules, boards, masks).features).all()
    assert np.isfinite(position_features(game.rules, boards).features).all()
    assert np.count_nonzero(card_tokens(boards)[..., 0]) == game.rules.deck_size
    assert game_from_board(boards[0], game.rules).tableau == game.tableau
    assert np.array_equal(permute(game.rules, boards).boards, boards)


@given(any_positions(), st.sampled_from(["board", "onehot", "menu", "features"]), st.integers(0, 2**32))
@example(TALL[0], "menu", 0)
@example(TALL[1], "onehot", 0)
@example(TALL[0], "features", 0)
def test_any_position_can_be_played_on(game, observation, seed):
    sim = Simulator(game.rules, observation=observation, reward="shaped")
    rng = np.random.default_rng(seed)
    step = sim.observe(sim.redeal(sim.from_games([game] * 8), seed))
    for _ in range(30):
        step = sim.step(step.states, sample_actions(step.masks, rng))
        assert all(row in sim.observation_space for row in step.observations)
    assert all(Game.parse(str(found)) == found for found in sim.games(step.states))


@pytest.mark.parametrize("name", ["random", "greedy", "search", "ppo"])
@given(game=any_positions(st.sampled_from([VARIANTS["titan"], VARIANTS["imperial-guards"]])))
@example(game=TALL[0])
@example(game=TALL[1])
def test_a_built_in_agent_plays_an_allowed_action_in_any_position(name, game):
    _, boards, masks, _, terminated = observed(game)
    agent = make_agent(name, game.rules, nodes=100)
    agent.start(0, seed=0)
    (action,) = agent.act(boards, masks, np.array([0]))
    assert masks[0, action] or terminated[0]


@given(any_positions(), ANY_RULES, st.lists(st.tuples(st.integers(0, 269), st.integers(0, 255)), max_size=2))
def test_a_damaged_board_or_one_of_other_rules_is_read_exactly_or_refused(game, rules, damage):
    board = observed(game, perfect_information=True).observations[0]
    for place, value in damage:
        board[place] = value
    for used in (game.rules, rules):
        sim = Simulator(used, perfect_information=True)
        with suppress(InputError):
            step = sim.observe(sim.from_observations(board, 0))
            assert np.array_equal(step.observations[0, :174], board[:174])
            assert np.isfinite(move_features(used, board, step.masks[0]).features).all()


@pytest.mark.parametrize("name", ["random", "greedy", "ppo"])
@pytest.mark.parametrize("shape", [(500, 1153), (1, 1153), (2, 2, 1153)])
def test_an_agent_refuses_masks_without_one_row_for_each_game(name, shape):
    agent = make_agent(name, "titan")
    agent.start(1, seed=0)
    boards = observed(Game(deal=0)).observations.repeat(2, axis=0)
    with pytest.raises(InputError, match="masks of shape"):
        agent.act(boards, np.ones(shape, np.int8), np.arange(2))


def test_a_batch_does_not_grow_when_num_envs_is_assigned():
    envs = SolitaireVectorEnv(2)
    envs.num_envs = 500
    with pytest.raises(InputError, match="made with 2 games"):
        envs.reset(options={"reset_mask": np.ones(500, bool)})
