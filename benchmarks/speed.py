"""Steps per second of random legal play, as a ratio to OpenSpiel's Klondike on the same core.

    pip install open_spiel
    python benchmarks/speed.py [--curve]

"env" times the environment: the move, the observation, the mask and new deals. "loop" adds choosing
the random action. The environments are timed alternately, and the median round of each is reported.
"""

import argparse
import random
from time import perf_counter

import gymnasium as gym
import numpy as np
import pyspiel
from open_spiel.python.observation import make_observation

from solitaire_env import sample_actions

IDS = ["solitaire/Titan-v0", "solitaire/ImperialGuards-v0"]
WARM_UP_STEPS = 200  # long enough for the games of a batch to be at all stages


def open_spiel():
    """Like each generator below, yields a number of steps and the seconds spent choosing their actions."""
    game = pyspiel.load_game("solitaire")
    observation = make_observation(game)
    state = game.new_initial_state()
    while True:
        choosing = 0.0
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
            start = perf_counter()
            action = random.choice(legal)
            choosing += perf_counter() - start
            state.apply_action(action)
        yield 100, choosing


def single(env_id):
    env = gym.make(env_id)
    _, info = env.reset(seed=0)
    while True:
        choosing = 0.0
        for _ in range(100):
            start = perf_counter()
            action = random.choice(info["action_mask"].view(bool).nonzero()[0].tolist())
            choosing += perf_counter() - start
            _, _, terminated, truncated, info = env.step(action)
            if terminated or truncated:
                _, info = env.reset()
        yield 100, choosing


def batched(env_id, games, **options):
    envs = gym.make_vec(env_id, num_envs=games, **options)
    rng = np.random.default_rng(0)
    _, info = envs.reset(seed=0)
    while True:
        start = perf_counter()
        actions = sample_actions(info["action_mask"], rng)
        choosing = perf_counter() - start
        *_, info = envs.step(actions)
        yield games, choosing


def steps_per_second(player, seconds):
    """The speed of the environment alone, and of the whole loop."""
    done = np.zeros(2)
    start = perf_counter()
    while (elapsed := perf_counter() - start) < seconds:
        done += next(player)
    steps, choosing = done
    return steps / (elapsed - choosing), steps / elapsed


def warm_up(players):
    for player in players:
        for _ in range(WARM_UP_STEPS):
            next(player)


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
            players[f"{env_id} gym.make, menu"] = single(env_id.replace("-v0", "Menu-v0"))
            players[f"{env_id} make_vec, 1,024 games, menu"] = batched(env_id.replace("-v0", "Menu-v0"), 1024)
    warm_up(players.values())
    speeds = np.median(
        [[steps_per_second(player, 0.3) for player in players.values()] for _ in range(7)], axis=0
    )
    for name, (env, loop), ratio in zip(players, speeds, speeds / speeds[0], strict=True):
        print(f"{name:62} env {env:10,.0f}/s {ratio[0]:5.1f}x   loop {loop:10,.0f}/s {ratio[1]:5.1f}x")


if __name__ == "__main__":
    main()
