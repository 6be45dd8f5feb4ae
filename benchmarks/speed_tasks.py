"""The tasks that speed.py times, and the process that runs them in one tree.

A task is a generator. Each of its items is a piece of work: how much it did, and the seconds that count. It
uses only the public interface, so that it also runs in an earlier release.
"""

import itertools
import json
import os
import random
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import gymnasium as gym
import numpy as np

import solitaire_agents as agents
from solitaire_env import Simulator, sample_actions

IDS = {"titan": "solitaire/Titan-v0", "imperial-guards": "solitaire/ImperialGuards-v0"}
WARM_UP_STEPS = 150  # enough for the games of a batch to be at all stages
TURN_SECONDS = 0.1

clock = time.perf_counter


def timed(function, *arguments, **keywords):
    """The result of a call, and its seconds."""
    start = clock()
    result = function(*arguments, **keywords)
    return result, clock() - start


def open_spiel():
    """Like the envs below, this plays random legal moves, and does not count the time to choose them."""
    import pyspiel
    from open_spiel.python.observation import make_observation

    game = pyspiel.load_game("solitaire")
    observation = make_observation(game)

    def step(state, action):
        state.apply_action(action)
        while state.is_chance_node() or state.is_terminal():
            if state.is_terminal():
                state = game.new_initial_state()
            else:
                state.apply_action(random.choice(state.legal_actions()))
        observation.set_from(state, 0)
        legal = state.legal_actions()
        mask = np.zeros(game.num_distinct_actions(), np.int8)
        mask[legal] = 1
        return state, legal

    state = game.new_initial_state()
    legal = state.legal_actions()
    while True:
        (state, legal), seconds = timed(step, state, random.choice(legal))
        yield 1, seconds


def single_env(variant="titan", observation="board"):
    env = gym.make(IDS[variant], observation=observation)

    def step(action):
        _, _, terminated, truncated, info = env.step(action)
        if terminated or truncated:
            _, info = env.reset()
        return info

    _, info = env.reset(seed=0)
    while True:
        info, seconds = timed(step, random.choice(info["action_mask"].nonzero()[0].tolist()))
        yield 1, seconds


def play_batch(step, masks, convert=np.asarray):
    """`step` takes the converted actions, and returns the next masks."""
    rng = np.random.default_rng(0)
    for steps in itertools.count():
        masks, seconds = timed(step, convert(sample_actions(masks, rng)))
        if steps >= WARM_UP_STEPS:
            yield len(masks), seconds


def vector_env(games, variant="titan", convert=np.asarray, **options):
    envs = gym.make_vec(IDS[variant], games, **options)
    _, info = envs.reset(seed=0)
    return play_batch(lambda actions: envs.step(actions)[-1]["action_mask"], info["action_mask"], convert)


def tensor_env(games, **options):
    import torch

    return vector_env(games, convert=torch.from_numpy, device="cpu", **options)


def sb3_env(games, **options):
    from sb3_contrib.common.maskable.utils import get_action_masks

    from solitaire_agents.sb3 import SolitaireVecEnv

    envs = SolitaireVecEnv("titan", games, **options)
    envs.seed(0)
    envs.reset()

    def step(actions):
        envs.step(actions)
        return get_action_masks(envs)

    return play_batch(step, get_action_masks(envs))


def played_games(games, steps):
    """A vector env after some steps of random play, with its boards and its masks."""
    envs = gym.make_vec(IDS["titan"], games)
    rng = np.random.default_rng(0)
    boards, info = envs.reset(seed=0)
    for _ in range(steps):
        boards, *_, info = envs.step(sample_actions(info["action_mask"], rng))
    return envs, boards, info["action_mask"]


def simulator(states):
    """Choose random parents among some states, and step each."""
    envs, _, masks = played_games(states, WARM_UP_STEPS)
    held = envs.unwrapped.states
    sim = Simulator("titan")
    rng = np.random.default_rng(0)

    def expand(parents, actions):
        return sim.step(held[parents], actions)

    while True:
        parents = rng.integers(states, size=states)
        yield states, timed(expand, parents, sample_actions(masks[parents], rng))[1]


def train(steps, **options):
    """The steps and the seconds of a new run after its first update, without its start and its end."""
    points = []
    with TemporaryDirectory() as folder:
        agents.train_agent(
            "titan",
            steps=steps,
            overrides={"validation.deals": 1},
            out=Path(folder, "run"),
            callback=lambda point: points.append((point["steps"], clock())),
            **options,
        )
    assert len(points) >= 3, "the run is too short to time"
    (first_steps, start), (last_steps, end) = points[0], points[-2]
    return last_steps - first_steps, end - start


def training(steps, **options):
    yield 0, 0  # The first piece of a task only prepares it, and `train` leaves out a run's start by itself.
    while True:
        yield train(steps, **options)


def evaluation(agent, deals, **options):
    evaluate = partial(agents.evaluate_agent, "titan", agent, split="validation", **options)
    yield 1, timed(evaluate, deals=1)[1]
    while True:
        result, seconds = timed(evaluate, deals=deals)
        yield result.mean_moves * deals, seconds


def repeat(work, function, *arguments, **keywords):
    while True:
        yield work, timed(function, *arguments, **keywords)[1]


def solving(deals):
    return repeat(deals, agents.solve_deals, "titan", deals=deals, split="validation", nodes=100_000)


def estimating(boards):
    return repeat(boards, agents.win_probability, "titan", played_games(boards, 10)[1])


def greedy_games(deals):
    path = "greedy.jsonl.gz"
    agents.evaluate_agent("titan", "greedy", deals=deals, split="validation", out=path, overwrite=True)
    return path


def analysing(deals):
    return repeat(deals, agents.analyse_results, greedy_games(deals))


def reviewing():
    return repeat(1, agents.review_game, greedy_games(1), index=0)


def making_puzzles(count):
    return repeat(count, agents.make_puzzles, "titan", count)


def scoring_puzzles(count):
    return repeat(count, agents.evaluate_puzzles, "titan", "greedy", count=count)


def take_turn(pieces):
    """The speed of a task over at least one piece of work."""
    work = seconds = 0
    while seconds < TURN_SECONDS:
        more_work, more_seconds = next(pieces)
        work += more_work
        seconds += more_seconds
    return work / seconds


def serve():
    """Answer each line of the standard input: start a side's task, or time one turn of it."""
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What a task prints goes to the standard error.
    sides = {}
    for line in sys.stdin:
        message = json.loads(line)
        side, task = message["side"], message.get("task")
        if task is None:
            speed = take_turn(sides[side])
        else:
            sides[side] = globals()[task["name"]](**task["arguments"])
            next(sides[side])
            speed = None
        print(json.dumps(speed), file=replies, flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "cpu":
        clock = time.process_time
    serve()
