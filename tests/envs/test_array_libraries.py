"""Torch's scalars and arrays are accepted wherever NumPy's are. `tests/clients` checks the same for JAX."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import data_equivalence
from support import TITAN

from solitaire_agents.sb3 import SolitaireVecEnv
from solitaire_env import Card, Game, Rules, Simulator, permute


def results(array):
    """The results of the public API for deal numbers, seeds, actions and indices created with `array`."""
    env = gym.make(TITAN, deals=array([4, 5, 6]))
    envs = gym.make_vec(TITAN, 2)
    sim = Simulator()
    states = sim.start(array([1, 2]))
    boards = array(sim.observe(states).observations)
    return [
        env.reset(seed=array(3)),
        env.reset(options={"deal": array(7)}),
        env.step(array(1152)),
        envs.reset(seed=array(3)),
        envs.np_random_seed,
        envs.reset(seed=array([8, 5])),
        envs.reset(options={"deal": array(7)}),
        envs.reset(options={"deal": array([7, 9]), "reset_mask": array([False, True])}),
        envs.step(array([1152, 0])),
        envs.step([array(1152), array(0)]),
        sim.step(states[array([1, 0])], array([1152, 1152]))[1:],
        sim.keys(sim.start([array(1)])[array(0)]),
        [str(game) for seeds in (4, [4, 9]) for game in sim.games(sim.redeal(states, array(seeds)))],
        [str(game) for game in sim.games(sim.from_observations(boards, array(0)))],
        [np.asarray(part) for part in permute("titan", boards, suits=array([3, 2, 1, 0]))],
        str(Game(Rules(ranks=array(5), move_runs=array(False)), deal=array(7)).redealt(array(1))),
        Card(array(5), "H") in {Card(5, "H")},
    ]


def test_torch_tensors_give_what_numpy_arrays_give():
    assert data_equivalence(results(torch.tensor), results(np.array), exact=True)
    env = SolitaireVecEnv("titan", 2)
    env.seed(torch.tensor(3))
    assert np.array_equal(env.reset(), gym.make_vec(TITAN, 2).reset(seed=3)[0])


@pytest.mark.parametrize("deal", [torch.tensor(True), torch.tensor(1.0), torch.tensor([1]), torch.tensor(-1)])
def test_a_tensor_that_is_not_one_integer_is_refused(deal):
    with pytest.raises(ValueError, match="a deal number must be an integer"):
        Game(deal=deal)
