"""Win rates of the default configs after seconds and minutes of training, and on many workers.

    python benchmarks/training_time.py titan --seconds 10 --workers 2
    python benchmarks/training_time.py titan --steps 4000000 --workers 8 --seeds 1 --split validation

It trains the seeds one after another, so that each has all the workers, and keeps nothing.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from solitaire_agents import compare_agents, evaluate_agent, train_agent
from solitaire_env import VARIANTS

# The first test deals influenced the width of the default networks, so later ones measure them.
SPLITS = {"test": {"first_deal": 20_000}, "validation": {"split": "validation"}}
RATE = "{:.1%} ({:.1%} to {:.1%})"


def measure(flags, seed, folder):
    """Train and evaluate one seed, print its win rate, and return the evaluation."""
    points = []
    length = {"steps": flags.steps} if flags.steps else {"minutes": flags.seconds / 60}
    run = train_agent(
        flags.variant,
        **length,
        seed=seed,
        workers=flags.workers,
        overrides={"validation.deals": 1},  # The only validation is of the last weights.
        out=folder / f"seed-{seed}",
        callback=points.append,
    )
    result = evaluate_agent(flags.variant, run, deals=flags.deals, workers=-1, **SPLITS[flags.split])
    rate = RATE.format(result.win_rate, *result.ci95)
    print(f"seed {seed}: {rate} after {points[-1]['steps']:,} steps in {points[-1]['seconds']} s", flush=True)
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("variant", choices=list(VARIANTS))
    length = parser.add_mutually_exclusive_group(required=True)
    length.add_argument("--seconds", type=float)
    length.add_argument("--steps", type=int)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--deals", type=int, default=2000)
    parser.add_argument("--split", default="test", choices=SPLITS, help="tune on validation")
    flags = parser.parse_args()
    with TemporaryDirectory() as folder:
        results = [measure(flags, seed, Path(folder)) for seed in range(flags.seeds)]
    if len(results) > 1:
        [group] = compare_agents(None, {"mean": results}).to_dict()["seed_groups"]
        print("mean of the seeds:", RATE.format(group["mean"], *group["ci95"]))


if __name__ == "__main__":
    main()
