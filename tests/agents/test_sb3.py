"""The `VecEnv` and the policy, in users' own MaskablePPO."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3.common.env_util import make_vec_env
from support import IDS, TITAN, read_lines

from solitaire_agents import evaluate_agent
from solitaire_agents.sb3 import MoveScoringPolicy, SolitaireVecEnv
from solitaire_env import Rules, SolitaireEnv, sample_actions


@pytest.mark.parametrize("env_id", IDS)
def test_the_vec_env_equals_sb3s_own_over_single_envs(env_id):
    theirs = make_vec_env(lambda: gym.make(env_id, max_episode_steps=40), 5, seed=1)
    ours = SolitaireVecEnv(gym.make(env_id).unwrapped.rules, 5, max_episode_steps=40)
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
            np.testing.assert_equal(mine[3][slot], other[3][slot])
            endings.add(mine[3][slot]["TimeLimit.truncated"])
    assert endings == {True, False}


@pytest.mark.parametrize("env_id", IDS)
def test_the_policy_trains_on_a_plain_env_and_survives_saving(env_id):
    env = gym.make(env_id, on_illegal="raise", max_episode_steps=50)
    model = MaskablePPO(MoveScoringPolicy, env, n_steps=128, n_epochs=1, seed=0).learn(128)
    model.save("model.zip")
    observation, info = env.reset(seed=0)
    action, _ = model.predict(observation, action_masks=info["action_mask"])
    assert info["action_mask"][action]
    for name, agent in {"a": model, "b": "model.zip"}.items():
        evaluate_agent(env.unwrapped.rules, agent, deals=2, max_episode_steps=60, out=name)
    assert read_lines("a")[1:] == read_lines("b")[1:]


def test_the_policys_methods_agree_on_one_distribution():
    env = SolitaireVecEnv("titan", 16)
    policy = MaskablePPO(MoveScoringPolicy, env, n_steps=4, seed=0).policy
    policy.load_weights("ppo")
    observations, masks = torch.as_tensor(env.reset()), env.action_masks()
    actions, values, log_probs = policy(observations, action_masks=masks)
    distribution = policy.get_distribution(observations, masks)
    torch.testing.assert_close(
        policy.evaluate_actions(observations, actions, masks), (values, log_probs, distribution.entropy())
    )
    torch.testing.assert_close(
        (distribution.log_prob(actions), policy.predict_values(observations)), (log_probs, values)
    )
    assert distribution.distribution.probs[~masks].sum() == 0


def test_torch_and_plain_weights_choose_alike():
    model = MaskablePPO(MoveScoringPolicy, gym.make(TITAN))
    model.policy.load_weights("ppo")
    for name, agent in {"a": model, "b": "ppo"}.items():
        evaluate_agent("titan", agent, deals=20, max_episode_steps=30, out=name)
    assert (
        sum(a == b for a, b in zip(read_lines("a"), read_lines("b"), strict=True)) >= 18
    )  # ties may round apart


def test_a_stock_model_on_onehot_gets_its_observation():
    model = MaskablePPO("MlpPolicy", gym.make(TITAN, observation="onehot"))
    assert (
        evaluate_agent("titan", model, deals=2, max_episode_steps=9).to_dict()["env_options"]["observation"]
        == "onehot"
    )
    with pytest.raises(ValueError, match="not those of imperial-guards"):
        evaluate_agent("imperial-guards", model)


def test_the_policy_says_what_it_needs():
    with pytest.raises(ValueError, match="'board' observation"):
        MaskablePPO(MoveScoringPolicy, gym.make(TITAN, observation="onehot"))
    rules = Rules(build="any-suit")
    with pytest.raises(ValueError, match="policy_kwargs"):
        MaskablePPO(MoveScoringPolicy, SolitaireEnv(rules), n_steps=64, seed=0).learn(64)
    model = MaskablePPO(MoveScoringPolicy, SolitaireEnv(rules), n_steps=64, policy_kwargs={"rules": rules})
    assert model.learn(64).num_timesteps == 64
