"""Training steps a second, as a ratio to an earlier commit's on the same core. Run it in a clone:

    python benchmarks/training.py [--against f7b7c70]

"same" gives both trees the earlier one's default settings and shipped weights. "default" gives this tree
its own. The learning rate is 0, so games stay as they are. The trees take turns, and medians count.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from peers import peer_folder

VARIANTS = ("titan", "imperial-guards")
WARM_UP, STEPS = 2**17, 2**18  # the first steps only bring the games to all stages


def measure(variant, config, weights):
    """In a process of its own, on whichever tree it imports: print steps a second, and megabytes at most."""
    from solitaire_agents import train_agent

    settings = {"start_from": weights, "ppo.learning_rate": 0, "validation.deals": 1, "validation.times": 1}
    run = train_agent(variant, config=config or None, steps=STEPS, overrides=settings)
    points = json.loads((run / "curve.json").read_text())["points"]
    first, last = next(point for point in points if point["steps"] >= WARM_UP), points[-1]
    speed = (last["steps"] - first["steps"]) / (last["seconds"] - first["seconds"])
    print(speed, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000)


def run(tree, scratch, *arguments):
    command = [sys.executable, Path(__file__).resolve(), "--measure", *arguments]
    environment = os.environ | {"PYTHONPATH": str(tree), "OMP_NUM_THREADS": "1"}
    output = subprocess.run(command, cwd=scratch, env=environment, stdout=subprocess.PIPE, check=True).stdout
    return tuple(map(float, output.split()))


def compare(commit, rounds):
    with TemporaryDirectory() as scratch:
        peer = peer_folder(commit)
        for variant in VARIANTS:
            same = (
                variant,
                peer / f"configs/{variant}.toml",
                peer / f"agents/weights/ppo-{variant}.safetensors",
            )
            entries = {commit: (peer, *same), "same": ("", *same), "default": ("", variant, "", "ppo")}
            turns = [[run(tree, scratch, *rest) for tree, *rest in entries.values()] for _ in range(rounds)]
            results = [list(zip(*column, strict=True)) for column in zip(*turns, strict=True)]
            for name, (speeds, memory) in zip(entries, results, strict=True):
                ratio = median(speeds) / median(results[0][0])
                print(
                    f"{variant:16}{name:9}{median(speeds):8,.0f} steps/s {ratio:5.2f}× {max(memory):6,.0f} MB"
                )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--against", default="f7b7c70", help="the commit to compare with")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--measure", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    measure(*options.measure) if options.measure else compare(options.against, options.rounds)
