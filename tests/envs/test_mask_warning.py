"""A learner that ignores the action mask is told so, once."""

import warnings

import gymnasium as gym
import numpy as np
import pytest
from support import TITAN

from solitaire_env import sample_actions


def warnings_of(env, choose, steps):
    """Play the actions that `choose` returns for each mask, and return the texts of the warnings."""
    _, info = env.reset(seed=0)
    env.action_space.seed(0)
    with warnings.catch_warnings(record=True, action="always") as caught:
        for _ in range(steps):
            *_, info = env.step(choose(info["action_mask"]))
    return [str(warning.message) for warning in caught]


@pytest.mark.parametrize("name", ["Titan", "ImperialGuards"])
def test_a_single_env_warns_once_and_names_the_mask_and_the_menu(name):
    env = gym.make(f"solitaire/{name}-v0")
    [text] = warnings_of(env, lambda mask: mask.argmin(), 1200)
    assert "action_mask" in text
    assert f"solitaire/{name}Menu-v0" in text


@pytest.mark.parametrize("device", [None, "cpu"])
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_batch_warns_once_also_if_its_episodes_are_short(device, mode):
    if device is not None:
        pytest.importorskip("torch")
    envs = gym.make_vec(TITAN, 32, device=device, autoreset_mode=mode, max_episode_steps=5)
    assert len(warnings_of(envs, lambda _: envs.action_space.sample(), 60)) == 1


def test_a_few_masked_actions_give_no_warning():
    rng = np.random.default_rng(0)

    def choose(masks):
        actions = sample_actions(masks, rng)
        actions[:8] = masks[:8].argmin(axis=1)
        return actions

    assert warnings_of(gym.make_vec(TITAN, 32), choose, 60) == []


def test_random_actions_on_the_menu_give_no_warning():
    envs = gym.make_vec("solitaire/TitanMenu-v0", 32)
    assert warnings_of(envs, lambda _: envs.action_space.sample(), 60) == []
