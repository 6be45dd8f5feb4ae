"""The move-scoring policy, in users' own MaskablePPO."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from support import IDS, TITAN, action_of, position, read_lines

from solitaire_agents import evaluate_agent, make_agent
from solitaire_agents.sb3 import MoveScoringPolicy, SolitaireVecEnv
from solitaire_env import Rules, SolitaireEnv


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
    with pytest.raises(ValueError, match="but the env of imperial-guards has"):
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


def test_the_policy_learns_without_masks():
    model = MaskablePPO(MoveScoringPolicy, SolitaireVecEnv("titan", 2), n_steps=32, n_epochs=1, seed=0)
    assert model.learn(64, use_masking=False).num_timesteps == 64


def test_a_net_arch_with_one_key_gives_the_other_no_hidden_layer():
    policy = MaskablePPO(MoveScoringPolicy, gym.make(TITAN), policy_kwargs={"net_arch": {"pi": [8]}}).policy
    assert (policy.scorer[0].out_features, len(policy.critic), policy.features) == (8, 1, "extended")


@pytest.mark.parametrize("given", [{}, {"rules": Rules(ranks=9)}])
def test_the_policy_reads_the_pack_length_from_each_board(given):
    policy = MaskablePPO(MoveScoringPolicy, gym.make(TITAN), policy_kwargs=given).policy
    policy.load_weights("ppo")
    boards, masks, values, chances = [], [], [], []
    for ranks in (5, 13, 7, 5):
        env = SolitaireVecEnv(Rules(ranks=ranks), 8)
        env.seed(len(boards))
        boards.append(env.reset())
        masks.append(env.action_masks())
        agent = make_agent("ppo", Rules(ranks=ranks))
        values.append(torch.tensor(agent.values(boards[-1])))
        chances.append(torch.tensor(agent.scores(boards[-1], masks[-1])).softmax(dim=1))
    for rows in (slice(1), slice(None)):  # one length, and a batch of several
        batch = torch.as_tensor(np.concatenate(boards[rows]))
        offered = np.concatenate(masks[rows])
        found = policy.get_distribution(batch, offered).distribution.probs
        torch.testing.assert_close(found, torch.cat(chances[rows]), atol=1e-4, rtol=0)
        for value in (policy.predict_values(batch), policy(batch, action_masks=offered)[1]):
            torch.testing.assert_close(value[:, 0], torch.cat(values[rows]), atol=1e-4, rtol=0)


@pytest.mark.parametrize(("variant", "ranks"), [("giant", 2), ("miss-milligan", 4)])
def test_the_policy_trains_on_a_short_pack_without_being_given_its_rules(variant, ranks):
    env = SolitaireEnv(Rules.of(variant, ranks=ranks), on_illegal="raise")
    assert (
        MaskablePPO(MoveScoringPolicy, env, n_steps=128, n_epochs=1, seed=0).learn(128).num_timesteps == 128
    )
