"""Users' SB3 models as agents."""

import random
import zipfile

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import QRDQN, MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.vec_env import VecNormalize
from support import read_lines

from solitaire_agents import evaluate_agent, load_results
from solitaire_agents.sb3 import SolitaireVecEnv


def trained(env):
    return MaskablePPO("MlpPolicy", env, n_steps=64, n_epochs=1, seed=0).learn(64)


def games(agent, **options):
    evaluate_agent(
        "imperial-guards", agent, deals=3, max_episode_steps=30, out="a", overwrite=True, **options
    )
    return read_lines("a")[1:]


def onehot_env():
    return SolitaireVecEnv("imperial-guards", 4, observation="onehot")


def untrained(algorithm, env):
    policy = "MlpLstmPolicy" if algorithm is RecurrentPPO else "MlpPolicy"
    memory = {"buffer_size": 100} if algorithm in (DQN, QRDQN) else {}
    shape = {QRDQN: {"n_quantiles": 2}, RecurrentPPO: {"lstm_hidden_size": 8}}.get(algorithm, {})
    return algorithm(policy, env, seed=0, policy_kwargs={"net_arch": [8]} | shape, **memory)


def moves_in_a_plain_loop(env, deal, choose):
    (seen, info), moves, state, over = env.reset(options={"deal": deal}), [], None, False
    while not over:
        action, state = choose(seen, info["action_mask"], state)
        moves.append(str(env.unwrapped.moves[action]))
        seen, _, terminated, truncated, info = env.step(action)
        over = terminated or truncated
    return moves


@pytest.mark.parametrize("algorithm", [PPO, A2C, DQN, MaskablePPO, RecurrentPPO])
def test_a_model_or_its_zip_plays_the_menu_that_it_was_made_for(algorithm):
    env = gym.make("solitaire/ImperialGuardsMenu-v0", 30, menu_size=5)
    (model := untrained(algorithm, env)).save("model.zip")

    def choose(seen, mask, state):
        masks = {"action_masks": mask} if algorithm is MaskablePPO else {}
        return model.predict(seen, state, deterministic=True, **masks)

    expected = [moves_in_a_plain_loop(env, deal, choose) for deal in range(3)]
    for agent in (model, "model.zip"):
        assert [game["moves"] for game in games(agent)] == expected
        figures = load_results("a").to_dict()
        assert (figures["env_options"]["menu_size"], figures["notes"]) == (5, [])


@pytest.mark.parametrize(
    ("algorithm", "scores"),
    [
        (PPO, lambda policy, seen: policy.get_distribution(seen).distribution.logits),
        (DQN, lambda policy, seen: policy.q_net(seen)),
        (QRDQN, lambda policy, seen: policy.quantile_net(seen).mean(dim=1)),
    ],
)
def test_a_model_without_masks_plays_its_best_allowed_action_and_the_report_says_so(algorithm, scores):
    env = gym.make("solitaire/ImperialGuards-v0", 30, observation="onehot")
    (model := untrained(algorithm, env)).save("model.zip")

    def choose(seen, mask, _):
        found = scores(model.policy, torch.tensor(seen[None]))[0].detach().numpy()
        return np.where(mask, found, -np.inf).argmax(), None

    for agent in (model, "model.zip"):
        assert games(agent)[2]["moves"] == moves_in_a_plain_loop(env, 2, choose)
        assert "held to its best allowed action" in str(load_results("a"))
    assert scores(model.policy, torch.tensor(env.reset(seed=0)[0][None])).isfinite().all()


def test_a_model_of_something_else_is_refused():
    untrained(PPO, gym.make("CartPole-v1")).save("model.zip")
    with pytest.raises(ValueError, match=r"Discrete\(2\), are not those of imperial-guards"):
        games("model.zip")
    zipfile.ZipFile("model.zip", "w").close()
    with pytest.raises(ValueError, match="not an SB3 model"):
        games("model.zip")


def test_a_dqn_zip_is_refused_only_if_it_lacks_its_normalisation():
    env = SolitaireVecEnv("imperial-guards", 4, observation="menu")
    untrained(DQN, env).learn(40).save("plain.zip")
    untrained(DQN, VecNormalize(env)).learn(40).save("normalised.zip")
    assert len(games("plain.zip")) == 3
    with pytest.raises(ValueError, match=r"VecNormalize\.load"):
        games("normalised.zip")


def test_a_model_plays_with_its_normalisation_frozen():
    model = trained(env := VecNormalize(onehot_env()))
    count, onehot = env.obs_rms.count, {"env_options": {"observation": "onehot"}}

    def by_hand(change):
        return lambda seen, masks: model.predict(change(seen), action_masks=masks, deterministic=True)[0]

    expected = games(by_hand(env.normalize_obs), **onehot)
    assert games(model) == expected != games(by_hand(np.asarray), **onehot)
    assert env.obs_rms.count == count

    model.save("model.zip")
    env.save("statistics.pickle")
    with pytest.raises(ValueError, match=r"VecNormalize\.load"):
        games("model.zip")
    with pytest.raises(ValueError, match=r"VecNormalize\.load"):
        games(MaskablePPO.load("model.zip", env=onehot_env()))
    assert (
        games(MaskablePPO.load("model.zip", VecNormalize.load("statistics.pickle", onehot_env()))) == expected
    )


def test_a_model_whose_observations_a_wrapper_changed_is_refused():
    env = gym.make("solitaire/ImperialGuards-v0", observation="onehot")
    model = trained(gym.wrappers.TransformObservation(env, lambda seen: seen / 2, None))
    model.save("model.zip")
    for agent in (model, "model.zip"):
        with pytest.raises(ValueError, match="a wrapper changed"):
            games(agent)


def test_evaluating_a_zip_leaves_the_global_generators_alone():
    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    trained(onehot_env()).save("model.zip")
    before = states()
    games("model.zip")
    assert states() == before
