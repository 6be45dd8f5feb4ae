"""Unpickled objects own their memory, and keep the attributes that a user added."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from support import TITAN

from solitaire_agents import make_agent
from solitaire_agents.sb3 import SolitaireVecEnv
from solitaire_env import Game, Simulator, SolitaireEnv, SolitaireVectorEnv, States


def started(thing):
    """Start a game in an agent, or reset an env."""
    if hasattr(thing, "act"):
        thing.start(0, seed=0)
    else:
        thing.reset()
    return thing


def act(agent):
    board, info = gym.make(TITAN).reset(seed=0)
    agent.act(board[None], info["action_mask"][None], np.array([0]))


@pytest.mark.parametrize(
    ("make", "use"),
    [
        (lambda: Game(deal=0), lambda game: game.play("deal")),
        (lambda: started(gym.make(TITAN)), lambda env: env.step(1152)),
        (lambda: started(gym.make_vec(TITAN, 2, copy=False)), lambda envs: envs.step([1152] * 2)),
        (lambda: started(SolitaireVecEnv("titan", 2)), lambda envs: envs.step(np.array([1152] * 2))),
        *[
            (lambda name=name: started(make_agent(name, "titan", nodes=50)), act)
            for name in ("random", "greedy", "search")
        ],
    ],
    ids=["game", "env", "vector env", "VecEnv", "random", "greedy", "search"],
)
def test_an_unpickled_object_owns_its_memory(make, use):
    buffers = []
    data = pickle.dumps(make(), protocol=5, buffer_callback=buffers.append)
    shared = [bytes(buffer.raw()) for buffer in buffers]
    before = [bytearray(block) for block in shared]
    use(pickle.loads(data, buffers=shared))
    assert shared
    assert shared == before


class EnvWithSlots(SolitaireEnv):
    __slots__ = ("level",)


def pickle_and_unpickle(original):
    return pickle.loads(pickle.dumps(original))


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickle_and_unpickle])
@pytest.mark.parametrize(
    "make",
    [
        lambda: Game(deal=0),
        lambda: States(2),
        lambda: make_agent("greedy", "titan"),
        Simulator,
        SolitaireEnv,
        EnvWithSlots,
        SolitaireVectorEnv,
        SolitaireVecEnv,
    ],
)
def test_attributes_that_a_user_added_keep_their_names_and_values(make, duplicate):
    original = make()
    names = ["setting", "_reused_view", "rungs", "offers", "offer_count", "stream", "View", "level"]
    for name in names:
        setattr(original, name, name.upper())
    original.table = original.alias = np.ma.zeros(2, [("stream", np.int8), ("rungs", np.int8)])
    found = duplicate(original)
    assert [getattr(found, name) for name in names] == [name.upper() for name in names]
    assert vars(found).keys() == vars(original).keys()
    assert (type(found.table), found.table.dtype.names) == (np.ma.MaskedArray, ("stream", "rungs"))
    assert found.alias is found.table
