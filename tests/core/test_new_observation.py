"""An entry in the table of observations is all that a new observation needs."""

import gymnasium as gym
import numpy as np
import pytest
from support import TITAN

from solitaire_agents import evaluate_agent
from solitaire_env import Simulator
from solitaire_env.core.observations import OBSERVATIONS
from solitaire_env.core.observations.interface import Observation
from solitaire_env.engine.compiler import inline
from solitaire_env.engine.position import height


@inline
def write_heights(setup, episode, scratch, heights):
    for column in range(len(heights)):
        heights[column] = height(episode.position, column)


HEIGHTS = Observation(
    bounds=lambda setup: (0, np.full(8, 104, np.uint8)),
    write=write_heights,
    is_genuine=lambda rows: bool((rows.sum(axis=-1) <= 104).all()),
)


@pytest.mark.slow
def test_every_interface_offers_an_observation_that_is_in_the_table(monkeypatch):
    monkeypatch.setitem(OBSERVATIONS, "heights", HEIGHTS)
    opening = [3] * 8
    env = gym.make(TITAN, observation="heights")
    assert env.reset(seed=0)[0].tolist() == opening
    assert env.observation_space.shape == (8,)
    assert gym.make_vec(TITAN, 2, observation="heights").reset(seed=0)[0].tolist() == [opening] * 2
    simulator = Simulator("titan", observation="heights")
    assert simulator.observe(simulator.from_games([env.unwrapped.game])).observations.tolist() == [opening]

    seen = []

    def first_allowed(observations, masks):
        seen.append(observations[0].tolist())
        return masks.argmax(axis=1)

    evaluate_agent(
        "titan", first_allowed, deals=1, env_options={"observation": "heights"}, max_episode_steps=1
    )
    assert seen[0] == opening
