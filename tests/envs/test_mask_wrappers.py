"""The wrappers that put the action mask in the observation."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from support import IDS, TITAN

from solitaire_env import MaskInObservation, VectorMaskInObservation


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
@pytest.mark.parametrize("env_id", IDS)
def test_the_wrapper_puts_the_mask_in_the_observation(env_id):
    check_env(MaskInObservation(gym.make(env_id)), skip_render_check=True)
    env = MaskInObservation(gym.make(env_id), observation_key="obs", mask_key="mask")
    observation, _ = env.reset(seed=0)
    observation, *_ = env.step(env.action_space.sample(observation["mask"]))
    assert observation in env.observation_space
    assert np.array_equal(observation["mask"], env.unwrapped.action_masks())


@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_wrapper_puts_masks_in_the_observations_as_for_single_envs(mode):
    ours = VectorMaskInObservation(gym.make_vec(TITAN, 3, autoreset_mode=mode, max_episode_steps=3))
    theirs = gym.make_vec(
        TITAN, 3, "sync", {"autoreset_mode": mode}, [MaskInObservation], max_episode_steps=3
    )
    assert (len(ours), ours.observation_space) == (3, theirs.observation_space)
    assert data_equivalence(ours.reset(seed=0), theirs.reset(seed=0), exact=True)
    for step in range(7):
        result = ours.step([1152] * 3)
        assert data_equivalence(result, theirs.step([1152] * 3), exact=True)
        chosen = np.arange(3) == step
        if mode is AutoresetMode.DISABLED:
            chosen |= result[3]
        if chosen.any():
            assert data_equivalence(*(envs.reset(options={"reset_mask": chosen}) for envs in (ours, theirs)))
