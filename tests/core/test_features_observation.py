"""The "features" observation holds the inputs of `ppo`, and `patience` ends games that make no progress."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from hypothesis import given
from support import IDS, TITAN, action_of, any_positions, position

from solitaire_env import Simulator, move_features, position_features, sample_actions, split_features


@pytest.mark.parametrize("env_id", IDS)
def test_the_rows_are_the_features_of_the_menus_moves(env_id):
    envs = gym.make_vec(env_id, 6, observation="features", menu_size=5, max_episode_steps=60)
    simulator, rng = Simulator(envs.rules), np.random.default_rng(0)
    observations, info = envs.reset(seed=0)
    table = simulator.moves(envs.states)
    counts = set()
    for _ in range(80):
        parts, boards = split_features(observations), simulator.observe(envs.states)
        expected = move_features(envs.rules, boards.observations, boards.masks)
        columns = [expected.names.index(name) for name in parts.move_names]
        np.testing.assert_array_equal(
            parts.position, position_features(envs.rules, boards.observations).features
        )
        for game, menu in enumerate(envs.moves):
            rows = range(*expected.offsets[game : game + 2])
            row_of = {table[expected.actions[row]]: row for row in rows}
            count = info["action_mask"][game].sum()
            counts.add(count)
            for listed, move in zip(parts.moves[game, :count], menu, strict=False):
                if move in row_of:  # With no candidate, the menu lists the other allowed moves.
                    np.testing.assert_array_equal(listed, expected.features[row_of[move], columns])
            assert menu[0] in row_of or len(rows) == 1 if count else not menu
            assert not parts.moves[game, count:].any()
            assert menu[count:] == menu[: len(menu) - count]
        observations, *_, info = envs.step(sample_actions(info["action_mask"], rng))
    assert counts >= {2, 5}


@given(any_positions())
@pytest.mark.slow
def test_any_position_is_in_the_space(game):
    simulator = Simulator(game.rules, observation="features")
    assert simulator.observe(simulator.from_games(game)).observations[0] in simulator.observation_space


def test_a_single_env_has_16_rows_and_tensors_are_split_without_a_copy():
    observation, info = gym.make(TITAN, observation="features").reset(seed=0)
    np.testing.assert_array_equal(
        observation, gym.make_vec(TITAN, 1, observation="features").reset(seed=0)[0][0]
    )
    tensor = torch.from_numpy(observation)
    parts = split_features(tensor)
    assert (parts.moves.shape, parts.position.shape, len(info["action_mask"])) == ((16, 107), (199,), 16)
    assert parts.moves.data_ptr() == tensor.data_ptr()
    with pytest.raises(ValueError, match="expected 'features' observations"):
        split_features(observation[1:])


@pytest.mark.parametrize("reward", ["shaped", "win"])
def test_patience_ends_a_game_after_idle_steps_but_not_while_it_deals_or_gains(reward):
    envs = gym.make_vec(TITAN, 1, patience=2, reward=reward, allow_repeats=True)
    envs.reset(options={"game": position("titan", "9S 8H", "9C", "KD AC")})
    for move in ("t0>t1:1", "t2>f", "t1>t0:1", "deal", "fAC>t0"):  # The last is illegal.
        assert not envs.step([action_of(envs, move)])[2].any()
    _, _, terminated, truncated, info = envs.step([action_of(envs, "fAC>t0")])
    assert (terminated[0], truncated[0], info["is_success"][0], info["action_mask"].any()) == (
        True,
        False,
        False,
        False,
    )
    with pytest.raises(ValueError, match="patience"):
        gym.make_vec(TITAN, 1, patience=0)
