"""Win rate against training time, for the default configs.

    python benchmarks/training_time.py [--out runs] [--plot docs/images/training.png]
    python benchmarks/training_time.py --seconds 10 --workers 2

The first command trains both variants for one and for five minutes, prints the table of docs/results.md and
draws its plot. It takes about 20 minutes of one core. It reuses the runs and result files in `--out`.

The second command trains only Titan, for the given time, and keeps nothing. It takes under two minutes of
two idle cores.
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from solitaire_agents import compare_agents, evaluate_agent, train_agent

VARIANTS = {"titan": "Titan", "imperial-guards": "Imperial Guards"}
MINUTES = (1, 5)
DEALS = 2000
# The first test deals influenced the width of the default networks, so later ones measure them.
SPLITS = {"test": {"first_deal": 20_000}, "validation": {"split": "validation"}}
_RATE = "{:.1%} ({:.1%} to {:.1%})"


def measure(out, variant, minutes, threads, split):
    """Print each seed's win rate, and return its learning curve and its evaluation."""
    seeds = (0, 1, 2) if minutes <= 1 else (0,)
    root = train_agent(
        variant,
        minutes=minutes,
        seeds=seeds,
        overrides={"validation.deals": 1},  # The only validation is of the last weights.
        out=out / f"{variant}-{minutes:g}-minutes-{threads}-threads",
        resume=True,
    )
    runs = []
    for seed in seeds:
        run = root / f"seed-{seed}"
        curve = json.loads((run / "curve.json").read_text())["points"]
        file = run / f"{split}.jsonl.gz"
        result = evaluate_agent(
            variant, run, deals=DEALS, **SPLITS[split], workers=threads, out=file, resume=True
        )
        steps = curve[-1]["steps"]
        rate = _RATE.format(result.win_rate, *result.ci95)
        print(f"{variant}, {60 * minutes:g} s, seed {seed}: {rate}, {steps:,} steps", flush=True)
        runs.append(([point for point in curve if "win_rate" in point], result))
    if len(runs) > 1:
        [group] = compare_agents(None, {"mean": [result for _, result in runs]}).to_dict()["seed_groups"]
        print("mean of the seeds:", _RATE.format(group["mean"], *group["ci95"]), flush=True)
    return runs


def draw(axes, runs, minutes, colour):
    for seed, (curve, result) in enumerate(runs):
        times, rates = zip(*((point["seconds"] / 60, point["win_rate"]) for point in curve), strict=True)
        label = None if seed else f"{minutes}-minute runs: recent training games"
        axes.plot(times, rates, color=colour, linewidth=0.8, alpha=0.7, label=label)
        low, high = result.ci95
        axes.errorbar(
            minutes + 0.07 * (seed + 1),  # The offset keeps the seeds apart.
            result.win_rate,
            [[result.win_rate - low], [high - result.win_rate]],
            fmt="o",
            color=colour,
            markersize=3.5,
            label=None if seed else f"at their end: {DEALS:,} deals, 95% interval",
        )


def plot_minutes(out, plot, threads, split):
    cores = "one core" if threads == 1 else f"{threads} cores"
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    for axes, (variant, title) in zip(figure.subplots(1, 2), VARIANTS.items(), strict=True):
        for index, minutes in enumerate(MINUTES):
            draw(axes, measure(out, variant, minutes, threads, split), minutes, f"C{index}")
        greedy = evaluate_agent(variant, "greedy", deals=DEALS, **SPLITS[split]).win_rate
        axes.axhline(greedy, color="grey", linestyle="--", linewidth=1, label="greedy, on the same deals")
        axes.set(title=title, xlabel=f"minutes of training on {cores}", ylabel="win rate", xlim=0, ylim=0)
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.grid(alpha=0.3)
    axes.legend(loc="center right", fontsize="small")
    figure.savefig(plot, dpi=100)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("runs"))
    parser.add_argument("--plot", type=Path, default=Path("training.png"))
    parser.add_argument("--seconds", type=float, help="train only Titan, for this time")
    parser.add_argument("--threads", type=int, default=1, help="for training; also the evaluation's workers")
    parser.add_argument("--split", default="test", choices=SPLITS, help="tune on validation")
    options = parser.parse_args()
    if options.seconds:
        with TemporaryDirectory() as folder:
            measure(Path(folder), "titan", options.seconds / 60, options.threads, options.split)
    else:
        plot_minutes(options.out, options.plot, options.threads, options.split)
