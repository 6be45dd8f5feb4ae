"""The `VecEnv`, in users' own MaskablePPO."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3.common.env_util import make_vec_env
from support import ALL_IDS

from solitaire_agents.sb3 import SolitaireVecEnv
from solitaire_env import sample_actions


@pytest.mark.parametrize("env_id", ALL_IDS)
def test_the_vec_env_equals_sb3s_own_over_single_envs(env_id):
    theirs = make_vec_env(lambda: gym.make(env_id, max_episode_steps=40), 5, seed=1)
    ours = SolitaireVecEnv(num_envs=5, max_episode_steps=40, **gym.spec(env_id).kwargs)
    ours.seed(1)
    assert np.array_equal(ours.reset(), theirs.reset())
    rng, steps, endings = np.random.default_rng(0), [], set()
    for _ in range(200):
        assert np.array_equal(masks := get_action_masks(ours), get_action_masks(theirs))
        actions = sample_actions(masks, rng)
        steps.append((ours.step(actions), theirs.step(actions)))
    for mine, other in steps:  # compared late, so that a reused buffer would show
        assert all(map(np.array_equal, mine[:3], other[:3]))
        for slot in mine[2].nonzero()[0]:
            episode, expected = mine[3][slot].pop("episode"), other[3][slot].pop("episode")
            assert (episode["r"], episode["l"]) == pytest.approx((expected["r"], expected["l"]), abs=1e-5)
            endings.add(mine[3][slot]["TimeLimit.truncated"])
        assert data_equivalence(mine[3], other[3], exact=True)
    assert endings == {True, False} or env_id == "solitaire/ImperialGuardsMenu-v0"  # whose games are long


@pytest.mark.parametrize("name", ["max_episode_steps", "reward", "rules", "ranks"])
def test_an_attribute_that_cannot_take_effect_is_refused(name):
    with pytest.raises(ValueError, match="is fixed"):
        SolitaireVecEnv("titan").set_attr(name, 1)


def test_without_step_infos_only_a_last_step_has_an_info():
    env = SolitaireVecEnv("titan", 2, max_episode_steps=2, step_infos=False)
    env.reset()
    assert env.step(np.array([1152, 1152]))[3] == [{}, {}]
    assert [info["episode"]["l"] for info in env.step(np.array([1152, 1152]))[3]] == [2, 2]


def test_reset_infos_describe_each_new_game():
    env = SolitaireVecEnv("titan", 2, max_episode_steps=1)
    env.set_options({"deal": 7})
    env.reset()
    assert [info["deal"] for info in env.reset_infos] == [7, 7]
    env.step(np.array([1152, 1152]))
    assert env.reset_infos[1]["deal"] >= 2**32
    assert np.array_equal(env.reset_infos[1]["action_mask"], env.action_masks()[1])


def test_patience_ends_a_game_that_makes_no_progress():
    env = SolitaireVecEnv("titan", 2, patience=2)
    env.reset()
    masked = env.action_masks()[0].argmin()
    steps = [env.step(np.array([masked, 1152])) for _ in range(2)]
    assert [dones.tolist() for _, _, dones, _ in steps] == [[False, False], [True, False]]
    assert not steps[1][3][0]["TimeLimit.truncated"]


def test_the_vec_env_warns_once_if_the_mask_is_ignored():
    env = SolitaireVecEnv("titan", 50)
    env.reset()
    masked = env.action_masks().argmin(axis=1)
    with pytest.warns(UserWarning, match="TitanMenu-v0") as caught:  # noqa: PT031
        for _ in range(30):
            env.step(masked)
    assert len(caught) == 1
