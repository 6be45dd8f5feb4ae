"""Users' SB3 models as agents."""

import random

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecNormalize
from support import read_lines

from solitaire_agents import evaluate_agent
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
