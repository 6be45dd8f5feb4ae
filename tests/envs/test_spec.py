"""An env's spec can be written as JSON and read back, as Minari does."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode
from support import TITAN

from solitaire_env import TRAINING_DEALS, Rules


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
@pytest.mark.parametrize(
    "options",
    [
        {"deals": TRAINING_DEALS},
        {"deals": range(90, -1, -7)},
        {"deals": np.arange(5, 50, dtype=np.uint32)},
        {"deals": list(np.arange(5))},
        {"rules": Rules(ranks=5)},
        {"variant": Rules(ranks=6, opening_rows=1)},
        {"rules": {"ranks": np.int64(5)}, "allow_repeats": np.True_},
        {"observation": "menu", "menu_size": np.int32(4)},
    ],
    ids=str,
)
def test_an_env_made_from_the_json_of_its_spec_is_the_same(make, options):
    env = pickle.loads(pickle.dumps(make(TITAN, **options)))
    again = make(EnvSpec.from_json(env.spec.to_json()))
    assert again.unwrapped.rules == env.unwrapped.rules
    assert all(data_equivalence(again.reset(seed=seed), env.reset(seed=seed)) for seed in range(5))
    assert all(type(env.spec.kwargs[name]) is type(value) for name, value in options.items())


def test_the_autoreset_mode_survives_json():
    envs = gym.make_vec(TITAN, 2, autoreset_mode=AutoresetMode.SAME_STEP)
    assert gym.make_vec(EnvSpec.from_json(envs.spec.to_json())).autoreset_mode is AutoresetMode.SAME_STEP


def test_a_spec_equals_gymnasiums_own():
    spec = gym.make(TITAN).spec
    assert EnvSpec.from_json(spec.to_json()) == spec != gym.make(TITAN, reward="win").spec
