"""Code that reaches the games of a standard batch runs on ours too, or is told what to use."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecEnv
from support import TITAN

from solitaire_agents.sb3 import SolitaireVecEnv
from solitaire_env import Simulator

OURS = {
    "make_vec": lambda **options: gym.make_vec(TITAN, 3, **options),
    "SolitaireVecEnv": lambda **options: SolitaireVecEnv("titan", 3, **options),
}
THEIRS = {
    "SyncVectorEnv": lambda **options: gym.make_vec(TITAN, 3, "sync", **options),
    "make_vec_env": lambda **options: make_vec_env(TITAN, 3, env_kwargs=options),
}
ALL = OURS | THEIRS


def started(kind, **options):
    batch = ALL[kind](**options)
    if isinstance(batch, VecEnv):
        batch.seed(5)
        batch.reset()
    else:
        batch.reset(seed=5)
    return batch


def call(batch, name, *args):
    return list((batch.env_method if isinstance(batch, VecEnv) else batch.call)(name, *args))


def set_each(batch, name, values):
    if isinstance(batch, VecEnv):
        for slot, value in enumerate(values):
            batch.set_attr(name, value, indices=slot)
    else:
        batch.set_attr(name, values)


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.parametrize("observation", ["board", "menu"])
def test_each_game_has_the_attributes_of_a_single_env(kind, observation):
    options = {"observation": observation, "render_mode": "rgb_array"}
    batch, singles = started(kind, **options), [gym.make(TITAN, **options).unwrapped for _ in range(3)]
    for slot, env in enumerate(singles):
        env.reset(seed=5 + slot)
    assert np.array_equal(call(batch, "render"), [env.render() for env in singles])
    actions = np.array([env.action_masks().argmax() for env in singles])
    batch.step(actions)
    for env, action in zip(singles, actions, strict=True):
        env.step(action)
    for name in ("game", "rules", "moves", "observation_space", "action_space", "render_mode"):
        assert list(batch.get_attr(name)) == [getattr(env, name) for env in singles]
    assert np.array_equal(call(batch, "action_masks"), [env.action_masks() for env in singles])
    games = [env.game for env in singles]
    assert [Simulator().games(states) for states in batch.get_attr("states")] == [[game] for game in games]
    assert [env.unwrapped.game for env in batch.envs] == call(batch, "get_wrapper_attr", "game") == games
    with pytest.raises(AttributeError, match="no_such_thing"):
        batch.get_attr("no_such_thing")


@pytest.mark.parametrize("kind", ALL)
def test_an_attribute_can_be_set_for_all_games_or_for_each(kind):
    batch = started(kind)
    batch.set_attr("level", 1)
    assert list(batch.get_attr("level")) == [1, 1, 1]
    set_each(batch, "level", [4, 5, 6])
    twin = copy.deepcopy(batch)
    batch.set_attr("level", 2)
    assert (list(twin.get_attr("level")), list(batch.get_attr("level"))) == ([4, 5, 6], [2, 2, 2])
    batch.set_attr("double", lambda number: 2 * number)
    assert call(batch, "double", 4) == [8, 8, 8]


@pytest.mark.parametrize("kind", ALL)
def test_assigned_generators_decide_the_next_deals(kind):
    batch, env = started(kind), gym.make(TITAN)
    set_each(batch, "np_random", [np.random.default_rng(seed) for seed in range(3)])
    batch.reset()
    for seed, game in enumerate(batch.get_attr("game")):
        env.np_random = np.random.default_rng(seed)
        assert env.reset()[1]["deal"] == game.deal


@pytest.mark.parametrize("kind", ["SolitaireVecEnv", "make_vec_env"])
def test_indices_choose_games(kind):
    batch = started(kind)
    games, masks = batch.get_attr("game"), batch.env_method("action_masks")
    assert batch.get_attr("game", indices=-1) == games[2:]
    assert np.array_equal(batch.env_method("action_masks", indices=[2, 0]), [masks[2], masks[0]])
    batch.set_attr("level", 3, indices=[-1])
    assert batch.get_attr("level", 2) == [3]
    assert [batch.has_attr(name) for name in ("game", "action_masks", "level")] == [True, True, False]
    with pytest.raises(IndexError):
        batch.get_attr("game", indices=3)


@pytest.mark.parametrize("kind", OURS)
@pytest.mark.parametrize(
    ("use", "advice"),
    [
        (lambda batch: call(batch, "reset"), r"use the .*reset\("),
        (lambda batch: call(batch, "step", 0), r"use its step\(\)"),
        (lambda batch: call(batch, "get_episode_rewards"), "use SyncVectorEnv or make_vec_env"),
        (lambda batch: batch.get_attr("np_random_seed"), "seed it with"),
        (lambda batch: batch.set_attr("reward", "win"), "make a new one"),
        (lambda batch: set_each(batch, "render_mode", [None, "rgb_array", None]), "one value for all"),
    ],
)
def test_what_a_batch_cannot_do_says_what_to_use(kind, use, advice):
    with pytest.raises(ValueError, match=advice):
        use(started(kind))


@pytest.mark.parametrize("kind", OURS)
def test_a_reset_is_advised_only_for_what_a_reset_can_change(kind):
    batch = started(kind)
    for name in ("deals", "patience", "autoreset_mode", "rules"):
        with pytest.raises(ValueError, match=r"make a new one$"):
            batch.set_attr(name, 1)
    for name in ("game", "states"):
        value = batch.get_attr(name)[2]
        games = batch.get_attr("game")
        with pytest.raises(ValueError, match=f"pass the option '{name}' to"):
            batch.set_attr(name, value)
        if isinstance(batch, VecEnv):
            batch.set_options({name: value})
            batch.reset()
        else:
            batch.reset(options={name: value})
        assert list(batch.get_attr("game")) == [games[2]] * 3
