"""What a second thread gives at 8,192 games, beside what a second process gives, which is the ceiling.

python benchmarks/threads.py
"""

from multiprocessing import Pool
from statistics import median
from time import perf_counter

import gymnasium as gym
import numpy as np

from solitaire_env import sample_actions

GAMES = 8192


def steps_per_second(games, threads):
    envs, rng = gym.make_vec("solitaire/Titan-v0", games, num_threads=threads), np.random.default_rng(0)
    _, info = envs.reset(seed=0)
    seconds = []
    for _ in range(400):
        actions = sample_actions(info["action_mask"], rng)
        start = perf_counter()
        *_, info = envs.step(actions)
        seconds.append(perf_counter() - start)
    return games / np.mean(seconds[150:])


def main():
    with Pool(2) as pool:
        rounds = [
            (
                steps_per_second(GAMES, 1),
                steps_per_second(GAMES, 2),
                sum(pool.starmap(steps_per_second, [(GAMES // 2, 1)] * 2)),
            )
            for _ in range(5)
        ]
    speeds = [median(column) for column in zip(*rounds, strict=True)]
    for name, speed in zip(["one thread", "two threads", "two processes"], speeds, strict=True):
        print(f"{name:14} {speed:12,.0f} steps/s {speed / speeds[0]:5.2f}x")


if __name__ == "__main__":
    main()
