"""Stock MaskablePPO trains, saves and loads `CardPolicy`."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from boards import played_boards
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecNormalize

from solitaire_agents import evaluate_agent, make_agent
from solitaire_agents.sb3 import CardPolicy, SolitaireVecEnv
from solitaire_env import VARIANTS, Rules

SMALL = {"width": 8, "message_width": 2, "layers": 1}


def new_model(env, **policy_kwargs):
    settings = {"n_steps": 4, "batch_size": 4, "n_epochs": 1, "seed": 0, "device": "cpu"}
    return MaskablePPO(CardPolicy, env, policy_kwargs=SMALL | policy_kwargs, **settings)


@pytest.mark.parametrize("variant", VARIANTS)
def test_an_update_changes_every_weight(variant):
    model = new_model(SolitaireVecEnv(variant, 4, max_episode_steps=3))
    before = [matrix.clone() for matrix in model.policy.parameters()]
    model.learn(16)
    assert not any(map(torch.equal, before, model.policy.parameters()))


def test_its_methods_agree_and_keep_to_the_mask():
    policy = new_model(gym.make("solitaire/Titan-v0")).policy
    boards, masks = played_boards("titan", 16)
    boards = torch.tensor(boards)
    actions, values, log_probs = policy(boards, action_masks=masks)
    assert masks[np.arange(16), actions].all()
    evaluated = policy.evaluate_actions(boards.float(), actions, torch.tensor(masks).float())
    torch.testing.assert_close(evaluated[:2], (values, log_probs))
    torch.testing.assert_close(policy.predict_values(boards), values)


def test_its_zip_loads_without_trust_and_plays_the_same(tmp_path):
    rules = Rules(build="any-suit", ranks=5)
    model = new_model(SolitaireVecEnv(rules, 2), rules=rules).learn(8)
    model.save(tmp_path / "model.zip")
    model.policy.save(tmp_path / "policy.pt")
    boards, masks = played_boards(rules, 16)
    expected, _ = model.predict(boards, action_masks=masks, deterministic=True)
    agent = make_agent(tmp_path / "model.zip", rules)
    for game in range(16):
        agent.start(game, seed=0)
    assert np.array_equal(agent.act(boards, masks, np.arange(16)), expected)
    for loaded in (MaskablePPO.load(tmp_path / "model.zip"), CardPolicy.load(tmp_path / "policy.pt")):
        assert np.array_equal(loaded.predict(boards, action_masks=masks, deterministic=True)[0], expected)


def test_another_observation_is_refused():
    with pytest.raises(ValueError, match="needs the 'board' observation"):
        new_model(SolitaireVecEnv("titan", 2, observation="onehot"))


def test_normalised_boards_are_refused():
    with pytest.raises(ValueError, match="'board' observation"):
        new_model(VecNormalize(SolitaireVecEnv("titan", 2))).learn(8)


def test_custom_rules_with_the_actions_of_a_variant_must_be_given():
    with pytest.raises(ValueError, match="the policy needs them too"):
        new_model(SolitaireVecEnv(Rules(build="any-suit"), 8)).learn(32)


@pytest.mark.slow
def test_it_learns_a_short_pack():
    rules = Rules.of("imperial-guards", ranks=7)
    envs = SolitaireVecEnv(rules, 64, reward="shaped", patience=40)
    settings = {"n_steps": 16, "batch_size": 256, "n_epochs": 1, "learning_rate": 0.01, "gae_lambda": 0.88}
    model = MaskablePPO(
        CardPolicy, envs, seed=0, device="cpu", policy_kwargs={"width": 16, "layers": 1}, **settings
    ).learn(20_000)
    trained, random = (
        evaluate_agent(rules, agent, deals=100, split="validation", max_episode_steps=300)
        for agent in (model, "random")
    )
    assert trained.ci95[0] > random.ci95[1] + 0.2
