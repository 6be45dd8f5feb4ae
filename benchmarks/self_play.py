"""The speed of the value's training with several workers, as a ratio to one process in the same run."""

import argparse
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from solitaire_agents import train_agent
from solitaire_agents.storage.weights import load_weights


def train(steps, workers):
    """The steps a second after the first round, and a digest of the weights."""
    points = []
    with TemporaryDirectory() as folder:
        settings = {"start_from": "search", "validation.deals": 1}
        run = train_agent(
            "titan",
            config="search",
            steps=steps,
            overrides=settings,
            out=Path(folder, "run"),
            workers=workers,
            callback=points.append,
        )
        digest = load_weights(run).digest()
    first, last = points[0], points[-1]
    return (last["steps"] - first["steps"]) / (last["seconds"] - first["seconds"]), digest


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--steps", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    ratios = []
    for _ in range(options.rounds):
        alone, weights = train(options.steps, 1)
        together, same_weights = train(options.steps, options.workers)
        assert weights == same_weights, "the number of workers changed the weights"
        ratios.append(together / alone)
        print(f"one process: {alone:,.0f} steps/s; {options.workers} workers: {together:,.0f} steps/s")
    print(f"median ratio: {median(ratios):.2f}")
