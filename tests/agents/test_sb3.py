"""The `VecEnv` and the policy, in users' own MaskablePPO."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3.common.env_util import make_vec_env
from support import IDS, TITAN, action_of, position, read_lines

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


@pytest.mark.filterwarnings("ignore")
def test_tracing_the_policy_is_refused():
    env = SolitaireVecEnv("titan", 2)
    with pytest.raises(ValueError, match="MoveScoringPolicy cannot be traced"):
        torch.jit.trace(MaskablePPO(MoveScoringPolicy, env).policy, torch.as_tensor(env.reset()))


def test_a_move_that_the_policy_skips_can_be_learned_from():
    env = SolitaireEnv("titan")
    board, info = env.reset(options={"game": position("titan", "9C 5H")})
    policy, action = MaskablePPO(MoveScoringPolicy, env, seed=0).policy, action_of(env, "t0>t2:1")
    board, masks = torch.as_tensor(board[None]), info["action_mask"][None]
    _, log_prob, _ = policy.evaluate_actions(board, torch.tensor([action]), masks)
    log_prob.sum().backward()
    assert -10 < log_prob.item() < 0
    assert policy.scorer[0].weight.grad.any()
    assert policy.get_distribution(board, masks).distribution.probs[0, action] == 0


@pytest.mark.parametrize("name", ["max_episode_steps", "reward", "rules", "ranks"])
def test_an_attribute_that_cannot_take_effect_is_refused(name):
    with pytest.raises(ValueError, match="is fixed"):
        SolitaireVecEnv("titan").set_attr(name, 1)


def test_reset_infos_describe_each_new_game():
    env = SolitaireVecEnv("titan", 2, max_episode_steps=1)
    env.set_options({"deal": 7})
    env.reset()
    assert [info["deal"] for info in env.reset_infos] == [7, 7]
    env.step(np.array([1152, 1152]))
    assert env.reset_infos[1]["deal"] >= 2**32
    assert np.array_equal(env.reset_infos[1]["action_mask"], env.action_masks()[1])


def test_the_policy_learns_without_masks():
    model = MaskablePPO(MoveScoringPolicy, SolitaireVecEnv("titan", 2), n_steps=32, n_epochs=1, seed=0)
    assert model.learn(64, use_masking=False).num_timesteps == 64


def test_a_net_arch_with_one_key_gives_the_other_no_hidden_layer():
    policy = MaskablePPO(MoveScoringPolicy, gym.make(TITAN), policy_kwargs={"net_arch": {"pi": [8]}}).policy
    assert (policy.scorer[0].out_features, len(policy.critic)) == (8, 1)
