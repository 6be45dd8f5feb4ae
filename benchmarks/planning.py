"""The time of a planning step, as a ratio to an env step in the same run, and the memory of a state.

pip install open_spiel
python benchmarks/planning.py
"""

import copy
from time import perf_counter

import gymnasium as gym
import numpy as np
from speed import batched, single, steps_per_second, warm_up

from solitaire_env import Simulator, sample_actions

GAMES = 1024


def held_states(env_id):
    """Games at all stages of random play, and their masks."""
    envs = gym.make_vec(env_id, GAMES)
    rng = np.random.default_rng(0)
    _, info = envs.reset(seed=0)
    for _ in range(1000):
        *_, info = envs.step(sample_actions(info["action_mask"], rng))
    return envs.unwrapped.states, info["action_mask"]


def simulated(env_id):
    sim = Simulator(**gym.spec(env_id).kwargs)
    rng = np.random.default_rng(0)
    states, masks = held_states(env_id)
    while True:
        start = perf_counter()
        parents = rng.integers(GAMES, size=GAMES)
        actions = sample_actions(masks[parents], rng)
        choosing = perf_counter() - start
        sim.step(states[parents], actions)
        yield GAMES, choosing


def copied(env_id):
    env = gym.make(env_id)
    env.reset(seed=0)
    while True:
        copy.deepcopy(env)
        yield 1, 0


def cost(player, peer):
    """The time of one step of `player`, as a ratio to one step of the peer."""
    warm_up([player, peer])
    return np.median([steps_per_second(peer, 0.2)[0] / steps_per_second(player, 0.2)[0] for _ in range(7)])


if __name__ == "__main__":
    for env_id in ("solitaire/Titan-v0", "solitaire/ImperialGuards-v0", "solitaire/TitanMenu-v0"):
        print(
            f"{env_id}: sim.step(states[parents], actions) costs "
            f"{cost(simulated(env_id), batched(env_id, GAMES)):.1f} batched steps a row, "
            f"a deep copy {cost(copied(env_id), single(env_id)):.0f} single steps, "
            f"and a state {held_states(env_id)[0].nbytes / GAMES:.0f} bytes"
        )
