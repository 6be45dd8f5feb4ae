"""The win rate of `search` on Titan against its budget, as a table and a plot.

    python benchmarks/search_budget.py --workers 2 [--out runs/budget] [--plot docs/images/budget.png]

It takes about 80 minutes of one core. It skips the budgets whose figures are already in `--out`.
"""

import argparse
import json
import os
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MultipleLocator, PercentFormatter

from solitaire_agents import analyse_results, evaluate_agent

DEALS = {300: 2000, 3000: 2000, 12_000: 1000, 60_000: 2000, 400_000: 300}
"""For each budget, the number of test deals."""


def processor_seconds():
    """The processor time of this process and of its workers that have ended."""
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system


def measure(out, nodes, workers):
    """The analysis of one budget's games, as a dict. Its `seconds` are the processor time of a game."""
    games = out / f"search-{nodes}.jsonl.gz"
    figures = out / f"search-{nodes}.json"
    if not figures.exists():
        start = processor_seconds()
        evaluate_agent(
            "titan", "search", nodes=nodes, deals=DEALS[nodes], workers=workers, out=games, overwrite=True
        )
        seconds = (processor_seconds() - start) / DEALS[nodes]
        analysis = analyse_results(games, workers=workers)
        figures.write_text(json.dumps(analysis.to_dict() | {"seconds": seconds}))
    return json.loads(figures.read_text())


def with_interval(rate, interval):
    return f"{rate:.1%} ({100 * interval[0]:.1f} to {100 * interval[1]:.1f})"


def draw(results, path):
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    for prefix, label, shift, style in (("", "plain", 0.94, "o"), ("adjusted_", "luck-adjusted", 1.06, "o-")):
        rates = [result[f"{prefix}win_rate"] for result in results.values()]
        lows, highs = zip(*(result[f"{prefix}ci95"] for result in results.values()), strict=True)
        below = [rate - low for rate, low in zip(rates, lows, strict=True)]
        above = [high - rate for rate, high in zip(rates, highs, strict=True)]
        budgets = [shift * nodes for nodes in results]  # The shift keeps the two intervals apart.
        axes.errorbar(budgets, rates, [below, above], fmt=style, capsize=3, label=f"{label}, 95% interval")
    axes.set(title="search on Titan", xlabel="budget in nodes", ylabel="win rate", xscale="log")
    axes.set_xticks(list(results), [f"{nodes:,}\n{DEALS[nodes]:,} deals" for nodes in results])
    axes.minorticks_off()
    axes.yaxis.set_major_locator(MultipleLocator(0.02))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("runs/budget"))
    parser.add_argument("--plot", type=Path, default=Path("budget.png"))
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument(
        "--nodes", type=int, nargs="+", choices=DEALS, default=DEALS, help="only these budgets"
    )
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    evaluate_agent("titan", "search", deals=4, split="validation")  # Compile the kernels before timing.
    results = {}
    for nodes in options.nodes:
        result = results[nodes] = measure(options.out, nodes, options.workers)
        plain = with_interval(result["win_rate"], result["ci95"])
        adjusted = with_interval(result["adjusted_win_rate"], result["adjusted_ci95"])
        print(
            f"| {nodes:,} | {DEALS[nodes]:,} | {plain} | {adjusted} | {result['seconds']:.2f} |", flush=True
        )
    draw(results, options.plot)
