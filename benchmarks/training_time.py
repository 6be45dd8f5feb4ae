"""Win rate against training time: the default configs for one and five minutes, with three seeds each.

    python benchmarks/training_time.py [--out runs] [--plot docs/images/training.png]

It prints the table of docs/results.md and draws its plot, in about 45 minutes of one core. Runs and result
files that `--out` already holds are used again.
"""

import argparse
import json
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from solitaire_agents import evaluate_agent, train_agent

VARIANTS = {"titan": "Titan", "imperial-guards": "Imperial Guards"}
MINUTES, SEEDS, DEALS = (1, 5), (0, 1, 2), 2000


def measure(out, variant, minutes):
    """For each seed, its learning curve and its result on test deals."""
    root = train_agent(variant, minutes=minutes, seeds=SEEDS, out=out / f"{variant}-{minutes}", resume=True)
    for seed in SEEDS:
        run = root / f"seed-{seed}"
        curve = json.loads((run / "curve.json").read_text())["points"]
        result = evaluate_agent(variant, run, deals=DEALS, out=run / "test.jsonl.gz", resume=True)
        low, high = (100 * end for end in result.ci95)
        rate = f"{result.win_rate:.1%} ({low:.1f} to {high:.1f})"
        print(f"{variant}, {minutes} min, seed {seed}: {rate} after {curve[-1]['steps']:,} steps", flush=True)
        yield [point for point in curve if "win_rate" in point], result


def draw(axes, runs, minutes, colour):
    for seed, (curve, result) in zip(SEEDS, runs, strict=True):
        times, rates = zip(*((point["seconds"] / 60, point["win_rate"]) for point in curve), strict=True)
        label = None if seed else f"{minutes}-minute runs: last 1,000 training games"
        axes.plot(times, rates, color=colour, linewidth=0.8, alpha=0.7, label=label)
        low, high = result.ci95
        axes.errorbar(
            minutes + 0.07 * (seed + 1),  # side by side, to be told apart
            result.win_rate,
            [[result.win_rate - low], [high - result.win_rate]],
            fmt="o",
            color=colour,
            markersize=3.5,
            label=None if seed else f"at their end: {DEALS:,} test deals, 95% interval",
        )


def main(out, plot):
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    for axes, (variant, title) in zip(figure.subplots(1, 2), VARIANTS.items(), strict=True):
        for index, minutes in enumerate(MINUTES):
            draw(axes, list(measure(out, variant, minutes)), minutes, f"C{index}")
        greedy = evaluate_agent(variant, "greedy", deals=DEALS).win_rate
        axes.axhline(greedy, color="grey", linestyle="--", linewidth=1, label="greedy, on the same deals")
        axes.set(title=title, xlabel="minutes of training on one core", ylabel="win rate", xlim=0, ylim=0)
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.grid(alpha=0.3)
    axes.legend(loc="center right", fontsize="small")
    figure.savefig(plot, dpi=100)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("runs"))
    parser.add_argument("--plot", type=Path, default=Path("training.png"))
    main(**vars(parser.parse_args()))
