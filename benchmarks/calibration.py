"""How well `win_probability` predicts games that it was not fitted to, with a calibration plot.

    solitaire evaluate titan --agent search --nodes 3000 --deals 2000 --out search.jsonl.gz
    python benchmarks/calibration.py search.jsonl.gz --plot docs/images/calibration.png

It scores the position at the start of every round. The calibration error is the mean distance between the
predicted and the observed rate in ten bins, weighted by the positions in each.
"""

import argparse
from pathlib import Path

import numpy as np

from solitaire_agents import win_probability
from solitaire_agents.analysis.rounds import split_into_rounds
from solitaire_agents.results.replay import new_game
from solitaire_agents.storage.results import read_results
from solitaire_env import Simulator, split_board

BINS = 10


def by_bin(predicted, won):
    """Return each non-empty bin's number of positions, mean prediction and observed win rate."""
    bins = np.minimum((predicted * BINS).astype(int), BINS - 1)
    masks = [bins == number for number in np.unique(bins)]
    return np.array([(mask.sum(), predicted[mask].mean(), won[mask].mean()) for mask in masks]).T


def report(name, predicted, won):
    sizes, means, rates = by_bin(predicted, won)
    error = np.average(abs(means - rates), weights=sizes)
    brier = np.mean((predicted - won) ** 2)
    print(f"{name}: {len(won):,} positions, calibration error {error:.3f}, Brier score {brier:.3f}")


def plot(predicted, won, games, path):
    from matplotlib.figure import Figure

    sizes, means, rates = by_bin(predicted, won)
    figure = Figure(figsize=(4.6, 4.4), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="grey", linewidth=1, label="perfect calibration")
    axes.scatter(
        means, rates, s=600 * sizes / sizes.sum(), zorder=2, label="a bin; its area shows its positions"
    )
    axes.set(xlabel="win_probability", ylabel="share of the games won", xlim=(0, 1), ylim=(0, 1))
    axes.set_title(f"{len(won):,} positions before the last deal, from {games:,} games", fontsize=10)
    axes.grid(alpha=0.3)
    axes.legend(loc="upper left", fontsize=9)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path, help="games of search at 3,000 nodes")
    parser.add_argument("--plot", type=Path)
    flags = parser.parse_args()

    header, records = read_results(flags.file)
    rules = header.env.rules
    sim = Simulator(rules)
    games = [split_into_rounds(sim, new_game(rules, record.deal), record.moves) for record in records]
    boards = np.concatenate([game.starts for game in games])
    won = np.concatenate([[game.won] * len(game.starts) for game in games])
    predicted = win_probability(rules, boards)
    has_stock = split_board(boards).stock_size > 0
    report("all rounds", predicted, won)
    report("before the last deal", predicted[has_stock], won[has_stock])
    if flags.plot:
        plot(predicted[has_stock], won[has_stock], len(games), flags.plot)


if __name__ == "__main__":
    main()
