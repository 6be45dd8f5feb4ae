"""The speed-up from a second thread at 8,192 games, and that from a second process, which is its upper bound.

python benchmarks/threads.py
"""

from functools import cache
from multiprocessing import Pool
from time import perf_counter

import gymnasium as gym
import numpy as np

from solitaire_env import sample_actions

GAMES = 8192


@cache
def batch(games, threads):
    envs = gym.make_vec("solitaire/Titan-v0", games, num_threads=threads)
    envs.reset(seed=0)
    return envs, np.random.default_rng(0)


def steps_per_second(games, threads, steps=40):
    (envs, rng) = batch(games, threads)
    seconds = 0.0
    masks = envs.action_masks()
    for _ in range(steps):
        actions = sample_actions(masks, rng)
        start = perf_counter()
        masks = envs.step(actions)[-1]["action_mask"]
        seconds += perf_counter() - start
    return games * steps / seconds


def main():
    """Time the three settings alternately, so that other load on the machine affects them equally."""
    with Pool(2) as pool:
        rounds = np.array(
            [
                (
                    steps_per_second(GAMES, 1),
                    steps_per_second(GAMES, 2),
                    sum(pool.starmap(steps_per_second, [(GAMES // 2, 1)] * 2, chunksize=1)),
                )
                for _ in range(35)
            ][5:]  # Skip the first rounds, until the games are at all stages.
        )
    speeds = np.median(rounds, axis=0)
    ratios = np.median(rounds / rounds[:, :1], axis=0)
    for name, speed, ratio in zip(
        ["one thread", "two threads", "two processes"], speeds, ratios, strict=True
    ):
        print(f"{name:14} {speed:12,.0f} steps/s {ratio:5.2f}x")


if __name__ == "__main__":
    main()
