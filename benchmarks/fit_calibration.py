"""Fit the calibration of `win_probability` to games of `search` at 3,000 nodes on training deals.

    python benchmarks/fit_calibration.py titan --games 10000

For each number of rows in the stock, a logistic regression maps the value of a board's best afterstate to the
result of the game. The coefficients are written to agents/weights/calibration.json.
"""

import argparse
import json
import re
from pathlib import Path

from solitaire_agents.search.probability import WinEstimator
from solitaire_env import VARIANTS

PATH = Path(__file__).parent.parent / "agents/weights/calibration.json"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("variant", choices=VARIANTS)
    parser.add_argument("--games", type=int, default=4000)
    flags = parser.parse_args()

    fitted = WinEstimator(VARIANTS[flags.variant]).fit_calibration(flags.games)
    calibrations = json.loads(PATH.read_text())
    calibrations[flags.variant] = [[round(slope, 4), round(intercept, 4)] for slope, intercept in fitted]
    text = json.dumps(calibrations, indent=2, sort_keys=True)
    PATH.write_text(re.sub(r"\[\s+(\S+,)\s+(\S+)\s+\]", r"[\1 \2]", text) + "\n")


if __name__ == "__main__":
    main()
