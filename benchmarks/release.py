"""The speed of this tree as a ratio to that of release 1.2.0. Run it in a clone:

    python benchmarks/release.py [single] [vector] [tensor] [menu] [search] [ppo]

Each tree runs in a new process with an empty Numba cache. The cold start is its processor time up to the end
of the task's first step. The two processes then take turns at the task, and the median ratio is reported.
"""

import argparse
import compileall
import os
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from statistics import median
from tempfile import TemporaryDirectory
from time import process_time

from peers import ROOT, release_folder


def stepping(env_id, games, steps, device=None):
    """Like each task, this yields after its first step, and then a checksum after each turn."""
    import gymnasium as gym
    import numpy as np

    import solitaire_env

    # The release has no tensors, so there the NumPy env is the peer.
    options = {"device": device} if device and hasattr(solitaire_env, "split_features") else {}
    env = gym.make_vec(env_id, games, **options) if games else gym.make(env_id)
    _, info = env.reset(seed=0)
    env.step(info["action_mask"].argmax(-1))
    yield

    def step(action):
        _, _, terminated, truncated, info = env.step(action)
        return env.reset()[1] if not games and (terminated or truncated) else info

    rng = np.random.default_rng(0)
    _, info = env.reset(seed=0)
    actions = []
    for _ in range(steps):
        mask = np.asarray(info["action_mask"])
        action = (mask * (1 + rng.random(mask.shape, np.float32))).argmax(-1)
        actions.append(sys.modules["torch"].from_numpy(action) if options else action)
        info = step(actions[-1])
    while True:
        env.reset(seed=0)
        for action in actions:
            info = step(action)
        yield np.asarray(info["foundation_cards"]).sum()


def playing(agent, deals, **options):
    from solitaire_agents import evaluate_agent

    evaluate_agent("titan", agent, deals=1, split="validation", max_episode_steps=1, **options)
    while True:
        result = evaluate_agent("titan", agent, deals=deals, split="validation", **options)
        yield deals if agent == "ppo" else result.mean_moves  # Each tree's ppo has its own weights.


TASKS = {
    "single": partial(stepping, "solitaire/Titan-v0", None, 20_000),
    "vector": partial(stepping, "solitaire/Titan-v0", 1024, 200),
    "tensor": partial(stepping, "solitaire/Titan-v0", 1024, 200, "cpu"),
    "menu": partial(stepping, "solitaire/TitanMenu-v0", 256, 200),
    "search": partial(playing, "search", 20, nodes=3000),
    "ppo": partial(playing, "ppo", 250),
}


def serve(task):
    """Print the cold start's seconds. Then, for each line on stdin, print a turn's seconds and checksum."""
    turns = TASKS[task]()
    next(turns)
    print(process_time(), sys.modules["solitaire_env"].__file__, flush=True)
    next(turns)
    for _ in sys.stdin:
        start = process_time()
        checksum = next(turns)
        print(process_time() - start, checksum, flush=True)


@contextmanager
def cold_process(tree, task):
    """Start a process that imports the package from `tree`. Yields it, and the seconds of its cold start."""
    compileall.compile_dir(tree / "solitaire_env", quiet=1)  # An installed package has its bytecode too.
    with (
        TemporaryDirectory() as cache,
        subprocess.Popen(
            [sys.executable, __file__, "--serve", task],
            env=os.environ | {"PYTHONPATH": str(tree), "NUMBA_CACHE_DIR": cache},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process,
    ):
        seconds, source = process.stdout.readline().split(maxsplit=1)
        assert source.startswith(str(tree / "solitaire_env")), f"{source} is not from {tree}"
        yield process, float(seconds)


def take_turn(process):
    print(file=process.stdin, flush=True)
    return map(float, process.stdout.readline().split())


def compare(task, rounds):
    with (
        cold_process(ROOT, task) as (ours, start),
        cold_process(release_folder(), task) as (peer, peer_start),
    ):
        ratios = []
        for _ in range(rounds):
            (seconds, checksum), (peer_seconds, peer_checksum) = take_turn(ours), take_turn(peer)
            assert checksum == peer_checksum, "the two did not play the same games"
            ratios.append(peer_seconds / seconds)
    speed = f"{median(ratios):.2f}× the release's speed"
    print(f"{task}: {speed}; cold start {start:.1f} s against {peer_start:.1f} s", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tasks", nargs="*", default=list(TASKS), help="the default is all")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not set(options.tasks) <= set(TASKS):
        parser.error(f"the tasks are {', '.join(TASKS)}")
    if options.serve:
        serve(options.serve)
    else:
        for task in options.tasks:
            compare(task, options.rounds)
