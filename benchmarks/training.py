"""PPO's training speed on one and on two threads, as ratios to that of release 1.2.0. In a clone:

    python benchmarks/training.py [--variant titan] [--turns 20]

It needs two idle cores for 90 seconds, and for another minute if the kernels are not compiled yet. Each
trainer has its own process, and the processes take short turns, so that a change in the machine's load
affects all of them. All start from the release's weights with a learning rate of 0, so they play similar
games. A ratio is the median over the turns. Two separate processes that train at the same time show the most
that two threads could gain on this machine.
"""

import argparse
import os
import resource
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

from peers import release_folder

TURN_STEPS = 2**14


def train_in_turns(variant, threads):
    """Train with whichever tree this process imports.

    After each turn, print its steps a second and the peak memory in megabytes, and wait for a line of input.
    """
    from solitaire_agents import train_agent

    started = time.perf_counter()

    def take_turns(point):
        nonlocal started
        if point["steps"] % TURN_STEPS:
            return True
        speed = TURN_STEPS / (time.perf_counter() - started)
        print(speed, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000, flush=True)
        keep_training = bool(sys.stdin.readline())
        started = time.perf_counter()
        return keep_training

    settings = {
        "threads": int(threads),
        "start_from": str(release_folder() / f"agents/weights/ppo-{variant}.safetensors"),
        "ppo.learning_rate": 0,
        "validation.deals": 1,
        "checkpoint_seconds": 1e6,  # The clock also runs between a process's turns.
    }
    train_agent(variant, steps=10**9, overrides=settings, callback=take_turns)


def start_trainer(folder, tree, variant, threads):
    command = [sys.executable, Path(__file__).resolve(), "--train", variant, str(threads)]
    environment = os.environ | {"PYTHONPATH": str(tree)}
    pipe = subprocess.PIPE
    return subprocess.Popen(command, cwd=folder, env=environment, stdin=pipe, stdout=pipe, text=True)


def read_turn(trainer):
    line = trainer.stdout.readline()
    if not line:
        raise SystemExit("a training process has failed")
    speed, megabytes = map(float, line.split())
    return speed, megabytes


def take_turn(*trainers):
    """Let the trainers run at the same time. Return their total speed, and the largest one's memory."""
    for trainer in trainers:
        print(file=trainer.stdin, flush=True)
    speeds, megabytes = zip(*map(read_turn, trainers), strict=True)
    return len(trainers) * min(speeds), max(megabytes)


def ratio(speeds, baseline):
    ratios = [speed / other for speed, other in zip(speeds, baseline, strict=True)]
    low, middle, high = quantiles(ratios)
    return f"{middle:.2f}× (quartiles {low:.2f} and {high:.2f})"


def compare(variant, turns):
    earlier = "the release, 1 thread"
    with TemporaryDirectory() as folder, ExitStack() as stack:
        processes = []

        def start(tree="", threads=1):
            processes.append(stack.enter_context(start_trainer(folder, tree, variant, threads)))
            return processes[-1]

        groups = {
            earlier: [start(tree=release_folder())],
            "default, 1 thread": [start()],
            "default, 2 threads": [start(threads=2)],
            "default, 2 processes": [start(), start()],
        }
        for process in processes:
            read_turn(process)  # The first turn includes the start of the process, so it does not count.
        speeds = {name: [] for name in groups}
        memory = {}
        for _ in range(turns):
            for name, trainers in groups.items():
                speed, memory[name] = take_turn(*trainers)
                speeds[name].append(speed)
        for process in processes:
            process.communicate()
    for name, own in speeds.items():
        print(f"{name:25}{median(own):8,.0f} steps/s {memory[name]:6,.0f} MB  {ratio(own, speeds[earlier])}")
    for two in ("2 threads", "2 processes"):
        print(f"{two} against 1 thread: {ratio(speeds[f'default, {two}'], speeds['default, 1 thread'])}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--variant", default="titan", choices=["titan", "imperial-guards"])
    parser.add_argument("--turns", type=int, default=20, help="at least 2")
    parser.add_argument("--train", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.train:
        train_in_turns(*options.train)
    else:
        compare(options.variant, options.turns)
