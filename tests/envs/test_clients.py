"""The envs work with the real client libraries, without mocks."""

import warnings
from functools import partial

import gymnasium as gym
import minari
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_checker import check_env as check_env_for_sb3
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv
from support import IDS, TITAN

from solitaire_env import sample_actions

every_id = pytest.mark.parametrize("env_id", IDS)


def play_to_the_end(env, info):
    rng = np.random.default_rng(0)
    over = False
    steps = 0
    while not over:
        _, _, terminated, truncated, info = env.step(int(sample_actions(info["action_mask"], rng)))
        over = terminated or truncated
        steps = steps + 1
    return steps


@pytest.mark.parametrize("observation", ["board", "onehot", "menu"])
@every_id
def test_the_env_passes_sb3s_checker(env_id, observation):
    with warnings.catch_warnings(action="error"):
        check_env_for_sb3(gym.make(env_id, observation=observation), skip_render_check=False)


@pytest.mark.parametrize(
    "kind",
    [DummyVecEnv, pytest.param(partial(SubprocVecEnv, start_method="fork"), marks=pytest.mark.slow)],
    ids=["dummy", "subproc"],
)
@every_id
def test_unmodified_maskable_ppo_plays_only_allowed_actions(env_id, kind):
    options = {"observation": "onehot", "on_illegal": "raise", "max_episode_steps": 10}
    envs = make_vec_env(f"solitaire_env:{env_id}", 2, vec_env_cls=kind, env_kwargs=options)
    model = MaskablePPO("MlpPolicy", envs, n_steps=32, n_epochs=1, seed=0).learn(64)
    envs.close()
    assert [episode["l"] for episode in model.ep_info_buffer] == [10] * 6


@pytest.mark.parametrize(("env_id", "context"), [(TITAN, "spawn"), *((env_id, "fork") for env_id in IDS)])
@pytest.mark.slow
def test_async_vector_env_equals_the_batched_env(env_id, context):
    ours = gym.make_vec(env_id, 1)
    theirs = gym.make_vec(env_id, 1, "async", {"context": context})
    assert data_equivalence(ours.reset(seed=0), theirs.reset(seed=0))
    for _ in range(80):
        actions = ours.action_masks().argmax(axis=1)
        assert data_equivalence(ours.step(actions), theirs.step(actions))
    theirs.close()


@pytest.mark.slow
def test_record_video_writes_a_video(tmp_path):
    env = gym.wrappers.RecordVideo(gym.make(TITAN, render_mode="rgb_array", max_episode_steps=3), "films")
    play_to_the_end(env, env.reset(seed=0)[1])
    env.close()
    assert (tmp_path / "films" / "rl-video-episode-0.mp4").stat().st_size > 10_000


@pytest.mark.filterwarnings("ignore:.*is set to None")
@every_id
@pytest.mark.slow
def test_minari_collects_episodes(env_id):
    env = minari.DataCollector(gym.make(env_id, max_episode_steps=30), record_infos=True)
    steps = [
        play_to_the_end(env, env.reset(options=options)[1]) for options in (None, {"minari_autoseed": False})
    ]
    env.create_dataset("collected-v0")
    dataset = minari.load_dataset("collected-v0")
    assert [len(episode.infos["action_mask"]) - 1 for episode in dataset] == steps
    assert dataset.recover_environment().spec.id == env_id
