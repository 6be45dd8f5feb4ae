"""An SB3 zip runs none of its code unless it is trusted."""

import base64
import io
import json
import pickle
import zipfile
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from stable_baselines3 import A2C
from stable_baselines3.common.save_util import data_to_json, load_from_pkl

from solitaire_agents import compare_agents, evaluate_agent, make_agent
from solitaire_agents.storage.zips import read_attributes


class Call:
    def __init__(self, function, *arguments):
        self.call = (function, arguments)

    def __reduce__(self):
        return self.call


MARKS = Call(open, "marker", "w")


def model(**policy_kwargs):
    env = gym.make("solitaire/TitanMenu-v0")
    return A2C("MlpPolicy", env, lambda _: 0.001, policy_kwargs={"net_arch": [4]} | policy_kwargs, seed=0)


@pytest.fixture(scope="module")
def members():
    model().save(saved := io.BytesIO())
    with zipfile.ZipFile(saved) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_zip(members, **pickles):
    changes = {key: {":serialized:": base64.b64encode(data).decode()} for key, data in pickles.items()}
    with zipfile.ZipFile("model.zip", "w") as archive:
        for name, data in (members | {"data": json.dumps(json.loads(members["data"]) | changes)}).items():
            archive.writestr(name, data)


def games(agent, **options):
    return evaluate_agent("titan", agent, deals=2, max_episode_steps=20, **options).records()


@pytest.mark.parametrize(
    "data",
    [
        *map(
            pickle.dumps,
            [
                MARKS,
                {"activation_fn": open},
                {"activation_fn": load_from_pkl},
                Call(load_from_pkl, "inner.pkl"),
                Call(np.load, "inner.pkl", None, True),
                Call(torch.storage._load_from_bytes, pickle.dumps(MARKS)),
                Call(gym.make, "this:CartPole-v1"),
                Call(torch.nn.ReLU),
                np.array([1], object),
            ],
        ),
        b"\x80\x04cstable_baselines3.common.save_util\ncloudpickle.loads\n.",
        b"csolitaire_agents.__main__\nmain\n.",
    ],
)
def test_nothing_that_a_zip_names_is_called(members, data):
    Path("inner.pkl").write_bytes(pickle.dumps(MARKS))
    write_zip(members, policy_kwargs=data)
    with pytest.raises(ValueError, match="`trust=True`"):
        games("model.zip")
    assert not Path("marker").exists()


def test_the_tensors_of_a_zip_run_no_code(members):
    torch.save(MARKS, tensors := io.BytesIO())
    write_zip(members | {"policy.pth": tensors.getvalue()})
    with pytest.raises(ValueError, match="not an SB3 model"):
        games("model.zip")
    assert not Path("marker").exists()


def test_values_that_playing_does_not_need_are_not_loaded(members):
    write_zip(members, lr_schedule=pickle.dumps(MARKS))
    assert games("model.zip") == games(model())
    assert not Path("marker").exists()


def test_a_class_of_the_users_own_needs_trust(solitaire):
    class Own(torch.nn.Tanh):
        pass

    model(activation_fn=Own).save("own.zip")
    for load in (games, lambda path: make_agent(path, "titan"), lambda path: compare_agents("titan", [path])):
        with pytest.raises(ValueError, match="a class or function of its own"):
            load("own.zip")
    assert games("own.zip", trust=True) == games(model())
    for line in ("evaluate titan --agent own.zip", "compare titan own.zip"):
        assert "pass --trust" in solitaire(line).err
        assert solitaire(f"{line} --trust --deals 1 --max-steps 1").status == 0


def test_the_usual_values_are_read_as_they_were_saved():
    parts = {"a": spaces.Box(-1, 2, (2, 3)), "b": spaces.MultiDiscrete([2, 3]), "c": spaces.MultiBinary(2)}
    cube = np.arange(24).reshape(2, 3, 4)
    saved = {
        "observation_space": spaces.Dict(parts | {"d": spaces.Tuple([spaces.Discrete(3, start=1)])}, seed=0),
        "policy_kwargs": {"activation_fn": torch.nn.GELU},
        "_last_obs": dict(
            enumerate([cube, cube.T, cube.transpose(1, 0, 2), cube[::2, 1:], cube.astype(">f4")])
        ),
    }
    np.testing.assert_equal(read_attributes(data_to_json(saved)), saved)


@pytest.mark.parametrize("net_arch", [[12_000, 12_000], [1] * 100_000])
def test_a_network_larger_than_its_weights_is_refused_before_it_is_built(members, net_arch):
    write_zip(members, policy_kwargs=pickle.dumps({"net_arch": net_arch}))
    with pytest.raises(ValueError, match="a larger network than its weights fill"):
        games("model.zip")
    assert torch.nn.Linear(4000, 4000, device="meta")  # The limit has been lifted.


def test_a_model_whose_name_has_a_dot_is_known_by_its_contents():
    model().save("a2c_lr_0.001")
    assert games("a2c_lr_0.001") == games(model())
    comparison = compare_agents("titan", ["a2c_lr_0.001"], deals=2, max_episode_steps=20)
    assert comparison.results["a2c_lr_0.001"].records() == games(model())


@pytest.mark.parametrize("name", ["_last_obs", "_last_original_obs"])
def test_a_model_without_the_attributes_that_its_check_reads_is_refused(members, name):
    data = json.loads(members["data"])
    del data[name]
    write_zip(members | {"data": json.dumps(data)})
    renamed = model()
    delattr(renamed, name)
    for agent in ("model.zip", renamed):
        with pytest.raises(ValueError, match=f"has no {name}"):
            games(agent)
        assert games(agent, check_model=False) == games(model())


def test_a_comparison_reuses_the_games_of_a_zip_only_if_it_runs_no_code(members):
    write_zip(members)
    compare = partial(compare_agents, "titan", ["model.zip"], deals=2, max_episode_steps=5, out="games")
    compare()
    assert compare().results["model.zip"].seconds is None
    assert compare(trust=True).results["model.zip"].seconds is not None
