"""The win probability: the chance that `search` at 3,000 nodes wins from a board.

There are three cases. After the last deal nothing is hidden, so a search decides. With two or more rows in
the stock, a short search finds the best afterstate, and a logistic calibration turns its value into a
probability. With one row left, where the value is least accurate, and for rules that have no calibration,
the game is played out on sampled stocks.
"""

import json
from functools import cache, partial
from importlib.resources import files
from itertools import islice
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from solitaire_env.engine.checks import check_integer
from solitaire_env.engine.deals import Cards
from solitaire_env.engine.moves import COLUMNS
from solitaire_env.engine.rules import Rules, describe_rules

from ..storage.weights import shipped_weights
from .afterstates import Afterstates, find_afterstates
from .boards import Boards, Indices, as_boards, deal_rows, rows_left, sample_stocks, stratified_stocks
from .planner import Planner, endgame_nodes
from .rating import Logits, NetworkValue, by_board, rate, sigmoid

Chances: TypeAlias = NDArray[np.float64]

REFERENCE_NODES = 3000
"""The budget of the `search` agent whose chance of winning is estimated."""
ENDGAME_NODES = endgame_nodes(REFERENCE_NODES)
MAX_SAMPLES = 4096

_QUICK_NODES = 300
_QUICK_SHORTLIST = 6
_QUICK_SAMPLES = 32
_AT_ONCE = 4096  # sampled games, which bounds the memory
_shipped_weights = cache(shipped_weights)


def win_probability(rules: str | Rules, boards: ArrayLike, *, samples: int = 32) -> Chances:
    """For each of n boards, the chance that `search` at 3,000 nodes wins from it, with shape (n,).

    The result for a board depends only on its visible cards, and not on the other boards.

    Args:
        boards: `"board"` observations, of shape (n, size), or (size,) for one.
        samples: How many times a board is played out, where the estimate uses play-outs.
    """
    estimator = WinEstimator(rules := Rules.of(rules))
    checked = as_boards(rules, boards)
    samples = check_integer("samples", samples, 1, MAX_SAMPLES)
    chances = np.empty(len(checked))
    stages = rows_left(checked)
    size = _AT_ONCE // samples
    for stage in np.unique(stages):
        rows = np.flatnonzero(stages == stage)
        for part in np.split(rows, range(size, len(rows), size)):
            chances[part] = estimator.estimate(checked[part], samples)
    return chances


class WinEstimator:
    """Estimates win probabilities. Each method takes one or more boards whose stocks are of one size."""

    def __init__(self, rules: Rules) -> None:
        weights = _shipped_weights("search", rules)
        self.rules = rules
        self.value = None if weights is None else NetworkValue(rules, weights.tensors)
        self.planner = Planner(rules, self.value, REFERENCE_NODES)
        self._search = partial(find_afterstates, self.planner.tree, with_actions=False)
        self.calibration = _calibrations().get(describe_rules(rules))

    def estimate(self, boards: Boards, samples: int) -> Chances:
        """The win probability of each board."""
        if not self.uses_play_outs(boards):
            return self.along(boards, np.empty((len(boards), 0), np.int8))
        found, rows = self.choose(boards)
        stocks = sample_stocks(boards, np.full(len(boards), samples), np.zeros(len(boards), np.int64))
        chances = self.after_dealing(found.boards[rows].repeat(samples, axis=0), stocks)
        return mean_by_board(chances, samples)

    def uses_play_outs(self, boards: Boards) -> bool:
        rows = rows_left(boards[0])
        return bool(rows == 1 or (rows > 1 and self.calibration is None))

    def along(self, boards: Boards, stocks: Cards) -> Chances:
        """Like `estimate`, but a play-out is played only once, on the board's row of `stocks`."""
        if self.uses_play_outs(boards):
            found, rows = self.choose(boards)
            return self.after_dealing(found.boards[rows], stocks)
        if rows_left(boards[0]):
            return self.calibrated(boards)
        return self.in_endgame(boards)

    def in_endgame(self, boards: Boards) -> Chances:
        return self._search(boards, ENDGAME_NODES, 1).won.astype(np.float64)

    def after_dealing(self, boards: Boards, stocks: Cards) -> Chances:
        """The win probability after the first row of each board's sampled stock is dealt onto it."""
        return self.along(deal_rows(self.rules, boards, stocks[:, :COLUMNS]), stocks[:, COLUMNS:])

    def mean_after_dealing(self, afterstates: Boards, samples: int, seed: int) -> Chances:
        """The chance of winning after dealing from each afterstate of a round, on the same stocks."""
        stocks = np.array(list(islice(stratified_stocks(afterstates[0], seed), samples)))
        return np.array(
            [self.after_dealing(np.tile(board, (samples, 1)), stocks).mean() for board in afterstates]
        )

    def of_afterstates(self, afterstates: Boards) -> Chances:
        """A quick estimate of `mean_after_dealing`: the calibrated value of each afterstate itself."""
        if self.calibration is None:
            return self.mean_after_dealing(afterstates, _QUICK_SAMPLES, seed=0)
        return self.calibrated(afterstates, nodes=1)

    def calibrated(self, boards: Boards, nodes: int = _QUICK_NODES) -> Chances:
        """The estimate without play-outs, for boards that have a stock. Without a calibration it is 0.5."""
        if self.calibration is None:
            return np.full(len(boards), 0.5)
        slope, intercept = self.calibration[rows_left(boards[0]) - 1]
        return sigmoid(slope * self.best_logits(boards, nodes).astype(np.float64) + intercept)

    def best_logits(self, boards: Boards, nodes: int = _QUICK_NODES) -> Logits:
        """The input of the calibration: the value of the best afterstate that a short search finds."""
        found = self._search(boards, nodes, _QUICK_SHORTLIST)
        return np.maximum.reduceat(rate(self.value, found), found.offsets[:-1])

    def choose(self, boards: Boards) -> tuple[Afterstates, Indices]:
        """The boards' afterstates, and for each board the row that `search` at 3,000 nodes deals from."""
        shortlist = self.planner.stage(int(rows_left(boards[0]))).shortlist
        found = self._search(boards, REFERENCE_NODES, shortlist)
        return found, found.offsets[:-1] + by_board(found, rate(self.value, found), shortlist).argmax(axis=1)


def mean_by_board(chances: Chances, samples: int) -> Chances:
    means: Chances = chances.reshape(-1, samples).mean(axis=1)
    return means


@cache
def _calibrations() -> dict[str, list[tuple[float, float]]]:
    """For each variant, a slope and an intercept for one row of stock, for two rows, and so on."""
    text = (files("solitaire_agents") / "weights" / "calibration.json").read_text("utf-8")
    calibrations: dict[str, list[tuple[float, float]]] = json.loads(text)
    return calibrations
