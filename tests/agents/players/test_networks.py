"""A trained policy's scores and values, without torch."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from support import TINY, TITAN

from solitaire_agents import evaluate_agent, make_agent, train_agent
from solitaire_env import Rules


@pytest.mark.parametrize("variant", ["titan", "imperial-guards"])
def test_only_allowed_actions_have_finite_scores_and_the_highest_is_played(variant):
    agent = make_agent("ppo", variant)
    games = np.arange(16)
    envs = gym.make_vec(TITAN, 16, rules=Rules.of(variant))
    boards, info = envs.reset(seed=0)
    for _ in range(150):
        masks = info["action_mask"]
        scores = agent.scores(boards, masks)
        actions = agent.act(boards, masks, games)
        np.testing.assert_array_equal(np.isfinite(scores), masks != 0)
        np.testing.assert_array_equal(np.isneginf(scores), masks == 0)
        playing = masks.any(axis=1)
        np.testing.assert_array_equal(scores.argmax(axis=1)[playing], actions[playing])
        boards, *_, info = envs.step(actions)


@pytest.mark.parametrize(("config", "observation"), [("titan", "board"), ("mlp", "onehot")])
def test_the_scores_and_values_of_a_run_equal_those_of_its_torch_model(config, observation):
    run = train_agent("titan", config=config, steps=512, overrides=TINY | {"ppo.reward": "win"})
    agent = make_agent(run, Rules(ranks=5))
    policy = MaskablePPO.load(run / "model.zip").policy
    envs = gym.make_vec(TITAN, 8, observation=observation, rules=Rules(ranks=5))
    observations, info = envs.reset(seed=0)
    for _ in range(30):
        masks = info["action_mask"]
        inputs = torch.as_tensor(observations)
        scores = torch.as_tensor(agent.scores(observations, masks))
        playing = masks.any(axis=1)
        expected = policy.get_distribution(inputs, masks != 0).distribution.probs
        torch.testing.assert_close(scores.softmax(dim=1)[playing], expected[playing])
        torch.testing.assert_close(
            torch.as_tensor(agent.values(observations)), policy.predict_values(inputs)[:, 0]
        )
        observations, *_, info = envs.step(scores.argmax(dim=1).numpy())
    assert agent.options.reward == "win"
    with pytest.raises(ValueError, match=f"'{observation}' observations"):
        agent.values(observations[:, 1:])


def test_bad_inputs_to_scores_raise_errors_that_name_the_cause():
    agent = make_agent("ppo", "titan")
    boards, info = gym.make_vec(TITAN, 2).reset(seed=0)
    masks = info["action_mask"]
    for arguments, cause in [
        ((boards[0], masks[0]), "for one game"),
        ((boards, masks[:1]), "masks of shape"),
        ((boards / 255, masks), "scaled"),
        ((boards, masks[::-1]), "not legal"),
    ]:
        with pytest.raises(ValueError, match=cause):
            agent.scores(*arguments)
    assert (agent.scores(boards[:0], masks[:0]).shape, agent.values(boards[:0]).shape) == ((0, 1153), (0,))


@pytest.mark.parametrize("variant", ["titan", "imperial-guards"])
def test_shipped_weights_play_a_short_pack(variant):
    rules = Rules.of(variant, ranks=7)
    assert evaluate_agent(rules, "ppo", deals=40, split="validation", max_episode_steps=300).wins >= 20
    assert make_agent("search", rules).value is not None
