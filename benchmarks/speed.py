"""Steps a second of random legal play, as a ratio to OpenSpiel's Klondike on the same core.

    pip install open_spiel
    python benchmarks/speed.py [--curve]

Every figure includes choosing the random action, the observation, the mask and new deals. The
contestants take turns, and each one's median round counts.
"""

import argparse
import random
import statistics
import time

import gymnasium as gym
import numpy as np
import pyspiel
from open_spiel.python.observation import make_observation

from solitaire_env import sample_actions

IDS = ["solitaire/Titan-v0", "solitaire/ImperialGuards-v0"]
WARM_UP_STEPS = 600  # long enough for the games of a batch to be at all stages


def open_spiel():
    game = pyspiel.load_game("solitaire")
    observation = make_observation(game)
    state = game.new_initial_state()
    while True:
        for _ in range(100):
            while state.is_chance_node() or state.is_terminal():
                if state.is_terminal():
                    state = game.new_initial_state()
                else:
                    state.apply_action(random.choice(state.legal_actions()))
            observation.set_from(state, 0)
            legal = state.legal_actions()
            mask = np.zeros(game.num_distinct_actions(), np.int8)
            mask[legal] = 1
            state.apply_action(random.choice(legal))
        yield 100


def single(env_id):
    env = gym.make(env_id)
    _, info = env.reset(seed=0)
    while True:
        for _ in range(100):
            action = random.choice(info["action_mask"].view(bool).nonzero()[0].tolist())
            _, _, terminated, truncated, info = env.step(action)
            if terminated or truncated:
                _, info = env.reset()
        yield 100


def batched(env_id, games, **options):
    envs = gym.make_vec(env_id, num_envs=games, **options)
    rng = np.random.default_rng(0)
    _, info = envs.reset(seed=0)
    while True:
        *_, info = envs.step(sample_actions(info["action_mask"], rng))
        yield games


def steps_per_second(player, seconds):
    steps, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        steps += next(player)
    return steps / elapsed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--curve", action="store_true", help="vary the number of Titan games instead")
    players = {"OpenSpiel solitaire": open_spiel()}
    if parser.parse_args().curve:
        players |= {f"{games:,} games": batched(IDS[0], games) for games in (1, 16, 128, 1024, 8192, 100_000)}
    else:
        for env_id in IDS:
            players[f"{env_id} gym.make"] = single(env_id)
            players[f"{env_id} make_vec, 1,024 games"] = batched(env_id, 1024)
            players[f"{env_id} make_vec, 1,024 games, copy=False"] = batched(env_id, 1024, copy=False)
    for player in players.values():
        for _ in range(WARM_UP_STEPS):
            next(player)
    rounds = [[steps_per_second(player, 0.5) for player in players.values()] for _ in range(5)]
    speeds = [statistics.median(column) for column in zip(*rounds, strict=True)]
    for name, speed in zip(players, speeds, strict=True):
        print(f"{name:62} {speed:12,.0f} steps/s {speed / speeds[0]:7.1f}x")


if __name__ == "__main__":
    main()
