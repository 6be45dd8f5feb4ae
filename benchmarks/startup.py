"""The cold start and the stepping time of the envs, as ratios to release 1.1.0 (f7603a6). In a clone:

    python benchmarks/startup.py [single] [vector] [menu]

The cold start is the processor time of a new process with an empty Numba cache, up to the end of its first
step. The two processes then take turns to replay the same random games, and the median ratio is reported.
"""

import argparse
import compileall
import json
import os
import subprocess
import sys
from contextlib import contextmanager
from statistics import median
from tempfile import TemporaryDirectory
from time import process_time

from peers import ROOT, peer_folder

RELEASE = "f7603a6"
# Each case is an env id, the number of games (None for `gym.make`), and the number of steps to replay.
CASES = {
    "single": ("solitaire/Titan-v0", None, 5000),
    "vector": ("solitaire/Titan-v0", 1024, 100),
    "menu": ("solitaire/TitanMenu-v0", 256, 100),
}


def serve(case):
    """Print the cold start's seconds. Then, for each line on stdin, print a replay's seconds and rewards."""
    import gymnasium as gym
    import numpy as np

    import solitaire_env

    env_id, games, steps = CASES[case]
    env = gym.make_vec(env_id, games) if games else gym.make(env_id)
    _, info = env.reset(seed=0)
    env.step(info["action_mask"].argmax(axis=-1))
    print(json.dumps([process_time(), solitaire_env.__file__]), flush=True)

    def step(action):
        _, reward, terminated, truncated, info = env.step(action)
        if not games and (terminated or truncated):
            _, info = env.reset()
        return reward, info

    rng = np.random.default_rng(0)
    _, info = env.reset(seed=0)
    actions = []
    for _ in range(steps):
        mask = info["action_mask"]
        actions.append((mask * (1 + rng.random(mask.shape, np.float32))).argmax(axis=-1))
        _, info = step(actions[-1])

    for _ in sys.stdin:
        env.reset(seed=0)
        start = process_time()
        rewards = [step(action)[0] for action in actions]
        print(json.dumps([process_time() - start, float(np.sum(rewards))]), flush=True)


@contextmanager
def cold_process(tree, case):
    """Start a process that imports the package from `tree`. Yields it, and the seconds of its cold start."""
    compileall.compile_dir(tree / "solitaire_env", quiet=1)  # An installed package has its bytecode too.
    with (
        TemporaryDirectory() as cache,
        subprocess.Popen(
            [sys.executable, __file__, "--serve", case],
            env=os.environ | {"PYTHONPATH": str(tree), "NUMBA_CACHE_DIR": cache},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process,
    ):
        seconds, source = json.loads(process.stdout.readline())
        assert source == str(tree / "solitaire_env" / "__init__.py"), f"{source} is not from {tree}"
        yield process, seconds


def replay(process):
    print(file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())


def stepping_ratio(ours, peer, rounds):
    ratios = []
    for _ in range(rounds):
        seconds, rewards = replay(ours)
        peer_seconds, peer_rewards = replay(peer)
        assert rewards == peer_rewards, "the two did not play the same games"
        ratios.append(seconds / peer_seconds)
    return median(ratios)


def compare(case, rounds):
    with (
        cold_process(ROOT, case) as (ours, seconds),
        cold_process(peer_folder(RELEASE), case) as (peer, peer_seconds),
    ):
        print(
            f"{case}: cold start {seconds:.1f} s against {peer_seconds:.1f} s, "
            f"{seconds / peer_seconds:.2f}× the release's time; "
            f"stepping {stepping_ratio(ours, peer, rounds):.2f}× the release's time",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", default=list(CASES), help="the default is all three")
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not set(options.cases) <= set(CASES):
        parser.error(f"the cases are {', '.join(CASES)}")
    if options.serve:
        serve(options.serve)
    else:
        for case in options.cases:
            compare(case, options.rounds)
