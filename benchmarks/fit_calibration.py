"""Fit the calibration of `win_probability` to games of `search` at 3,000 nodes on training deals.

    python benchmarks/fit_calibration.py titan --games 10000

For each number of rows in the stock, a logistic regression maps the value of a board's best afterstate to the
result of the game. The coefficients are written to agents/weights/calibration.json.
"""

import argparse
import json
import re
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from solitaire_agents.search.boards import deal_rows
from solitaire_agents.search.probability import WinEstimator
from solitaire_env import TRAINING_DEALS, VARIANTS, Simulator

PATH = Path(__file__).parent.parent / "agents/weights/calibration.json"
BOARD_SIZE = 174
BATCH_SIZE = 500


def play(estimator, deals):
    """Return the logits at each round's start, of shape (rounds, games), and whether each game was won."""
    sim = Simulator(estimator.rules, perfect_information=True)
    boards, stocks = np.hsplit(sim.observe(sim.start(deals)).observations, [BOARD_SIZE])
    boards = boards.copy()
    logits = []
    for row in stocks.astype(np.int8).reshape(len(deals), -1, 8).swapaxes(0, 1):
        if row.any():
            logits.append(estimator.best_logits(boards))
            found, chosen = estimator.choose(boards)
            boards = deal_rows(estimator.rules, found.boards[chosen], row)
    return np.array(logits), estimator.estimate(boards, 1)


def fit(logits, won):
    """Return the slope and the intercept of a logistic regression of the results on the logits."""
    mean = float(logits.mean())
    centred = logits.astype(float) - mean

    def loss(weights):
        log_odds = weights[0] * centred + weights[1]
        return np.logaddexp(0, (1 - 2 * won) * log_odds).sum()

    slope, intercept = minimize(loss, [1.0, 0.0]).x
    return [round(slope, 4), round(intercept - slope * mean, 4)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("variant", choices=VARIANTS)
    parser.add_argument("--games", type=int, default=4000)
    flags = parser.parse_args()

    estimator = WinEstimator(VARIANTS[flags.variant])
    deals = TRAINING_DEALS[: flags.games]
    parts = [play(estimator, deals[start : start + BATCH_SIZE]) for start in range(0, len(deals), BATCH_SIZE)]
    logits, won = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
    print(f"{flags.variant}: won {won.mean():.1%} of {len(won):,} games")
    calibrations = json.loads(PATH.read_text())
    calibrations[flags.variant] = [fit(row, won) for row in logits[::-1]]
    text = json.dumps(calibrations, indent=2, sort_keys=True)
    PATH.write_text(re.sub(r"\[\s+(\S+,)\s+(\S+)\s+\]", r"[\1 \2]", text) + "\n")


if __name__ == "__main__":
    main()
