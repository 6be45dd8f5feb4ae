"""The win probability: the chance that `search` at 3,000 nodes wins from a board.

There are three cases. After the last deal nothing is hidden, so a search decides. With two or more rows in
the stock, a short search finds the best afterstate, and a logistic calibration turns its value into a
probability. With one row left, where the value is least accurate, and for rules that have no calibration,
the game is played out on sampled stocks.
"""

from functools import cache, partial
from itertools import islice
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from solitaire_env import TRAINING_DEALS
from solitaire_env.engine.checks import check_integer
from solitaire_env.engine.deals import Cards
from solitaire_env.engine.moves import COLUMNS
from solitaire_env.engine.rules import Rules

from ..storage.weights import shipped_weights
from .afterstates import Afterstates, find_afterstates
from .boards import Boards, Indices, as_boards, deal_openings, deal_rows, rows_left
from .calibration import Calibration, calibrate, fit_logistic, shipped_calibration
from .planner import Planner, endgame_nodes
from .rating import Logits, NetworkValue, by_board, rate
from .stocks import sample_stocks, stratified_stocks

Chances: TypeAlias = NDArray[np.float64]

REFERENCE_NODES = 3000
"""The budget of the `search` agent whose chance of winning is estimated."""
ENDGAME_NODES = endgame_nodes(REFERENCE_NODES)
MAX_SAMPLES = 4096

_QUICK_NODES = 300
_QUICK_SHORTLIST = 6
_FITTED_AT_ONCE = 500  # games
_AT_ONCE = 4096  # sampled games, which bounds the memory
_shipped_weights = cache(shipped_weights)


def win_probability(rules: str | Rules, boards: ArrayLike, *, samples: int = 32) -> Chances:
    """For each of n boards, the chance that `search` at 3,000 nodes wins from it, with shape (n,).

    The result for a board depends only on its visible cards, and not on the other boards.

    Args:
        boards: `"board"` observations, of shape (n, size), or (size,) for one.
        samples: How many times a board is played out, where the estimate uses play-outs.
    """
    rules = Rules.of(rules)
    estimator = WinEstimator(rules)
    checked = as_boards(rules, boards)
    samples = check_integer("samples", samples, 1, MAX_SAMPLES)
    chances = np.empty(len(checked))
    stock_rows = rows_left(checked)
    size = _AT_ONCE // samples
    for row_count in np.unique(stock_rows):
        indices = np.flatnonzero(stock_rows == row_count)
        for start in range(0, len(indices), size):
            part = indices[start : start + size]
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
        self.calibration = shipped_calibration(rules)

    def estimate(self, boards: Boards, samples: int) -> Chances:
        """The win probability of each board."""
        if not self.uses_play_outs(boards):
            return self.along(boards, np.empty((len(boards), 0), np.int8))
        found, rows = self.choose(boards)
        stocks = sample_stocks(boards, np.full(len(boards), samples), np.zeros(len(boards), np.int64))
        chances = self.after_dealing(found.boards[rows].repeat(samples, axis=0), stocks)
        return mean_by_board(chances, samples)

    def uses_play_outs(self, boards: Boards) -> bool:
        stock_rows = int(rows_left(boards[0]))
        if self.calibration is None:
            return stock_rows > 0
        return stock_rows == 1

    def along(self, boards: Boards, stocks: Cards) -> Chances:
        """Like `estimate`, but a play-out is played only once, on the board's row of `stocks`."""
        if self.uses_play_outs(boards):
            found, rows = self.choose(boards)
            return self.after_dealing(found.boards[rows], stocks)
        if rows_left(boards[0]) > 0:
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

    def calibrated(self, boards: Boards) -> Chances:
        """The estimate without play-outs, for boards that have a stock. Without a calibration it is 0.5."""
        if self.calibration is None:
            return np.full(len(boards), 0.5)
        return calibrate(self.calibration, int(rows_left(boards[0])), self.best_logits(boards))

    def best_logits(self, boards: Boards, nodes: int = _QUICK_NODES) -> Logits:
        """The input of the calibration: the value of the best afterstate that a short search finds."""
        found = self._search(boards, nodes, _QUICK_SHORTLIST)
        return np.maximum.reduceat(rate(self.value, found), found.offsets[:-1])

    def choose(self, boards: Boards) -> tuple[Afterstates, Indices]:
        """The boards' afterstates, and for each board the row that `search` at 3,000 nodes deals from."""
        shortlist = self.planner.stage(int(rows_left(boards[0]))).shortlist
        found = self._search(boards, REFERENCE_NODES, shortlist)
        logits = by_board(found, rate(self.value, found), shortlist)
        return found, found.offsets[:-1] + logits.argmax(axis=1)

    def fit_calibration(self, games: int) -> Calibration:
        """Play the first training deals as `search` does, and fit a calibration to their results."""
        deals = TRAINING_DEALS[:games]
        logits = []
        results = []
        for start in range(0, games, _FITTED_AT_ONCE):
            some_logits, some_results = self._play(deals[start : start + _FITTED_AT_ONCE])
            logits.append(some_logits)
            results.append(some_results)
        won = np.concatenate(results)
        last_round_first = np.concatenate(logits, axis=1)[::-1]
        return [fit_logistic(of_round, won) for of_round in last_round_first]

    def _play(self, deals: range) -> tuple[Logits, Chances]:
        """The logits at the start of each round, of shape (rounds, games), and each game's result."""
        boards, stocks = deal_openings(self.rules, deals)
        logits = []
        for start in range(0, stocks.shape[1], COLUMNS):
            logits.append(self.best_logits(boards))
            found, chosen = self.choose(boards)
            boards = deal_rows(self.rules, found.boards[chosen], stocks[:, start : start + COLUMNS])
        return np.array(logits), self.in_endgame(boards)


def mean_by_board(chances: Chances, samples: int) -> Chances:
    means: Chances = chances.reshape(-1, samples).mean(axis=1)
    return means
