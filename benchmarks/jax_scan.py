"""The time of the JAX example in docs/libraries.md, as a ratio to a NumPy loop over the same actions.

python benchmarks/jax_scan.py
"""

import re
from pathlib import Path
from time import perf_counter

import gymnasium as gym
import jax
import numpy as np

from solitaire_env import sample_actions

STEPS = 200
PAGE = Path(__file__).parent.parent / "docs" / "libraries.md"


def recipe():
    """The function `jax_step`, taken from that page."""
    names = {}
    exec(re.search(r"## JAX\n.*?```python\n(.*?)```", PAGE.read_text(), re.DOTALL)[1], names)
    return names["jax_step"]


def random_actions(envs):
    """Actions of shape (STEPS, games) that are allowed after a reset with seed 0."""
    rng = np.random.default_rng(0)
    _, info = envs.reset(seed=0)
    actions = np.empty((STEPS, envs.num_envs), np.int32)
    for row in actions:
        row[:] = sample_actions(info["action_mask"], rng)
        *_, info = envs.step(row)
    return actions


def compare(env_id, games):
    """The median seconds of a step from NumPy and of one inside `scan`, and the median of their ratios."""
    envs = gym.make_vec(env_id, games, autoreset_mode="SameStep")
    step = recipe()(envs)
    actions = random_actions(envs)

    def from_numpy():
        for row in actions:
            envs.step(row)

    @jax.jit
    def inside_scan():
        return jax.lax.scan(lambda _, row: (None, step(row)[2]), None, actions)

    def seconds(play):
        envs.reset(seed=0)
        start = perf_counter()
        jax.block_until_ready(play())
        return (perf_counter() - start) / STEPS

    seconds(inside_scan)  # This call compiles.
    plain, scanned = np.transpose([(seconds(from_numpy), seconds(inside_scan)) for _ in range(7)])
    return np.median(plain), np.median(scanned), np.median(scanned / plain)


if __name__ == "__main__":
    for env_id in ("solitaire/Titan-v0", "solitaire/TitanMenu-v0"):
        for games in (64, 1024):
            plain, scanned, ratio = compare(env_id, games)
            print(
                f"{env_id}, {games} games: {games / plain:,.0f} steps a second from NumPy, "
                f"{games / scanned:,.0f} inside scan, which takes {ratio:.1f} times as long"
            )
