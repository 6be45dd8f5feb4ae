"""Planning without knowledge of the stock: the best position to deal from, or after the last deal, a win.

A search guided by the weighted score finds afterstates, and the value picks the best few. Sequential halving
then tries those on determinizations of the unseen cards, with common random numbers, and drops the worse
half until one is left.
"""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from math import ceil, inf, log2
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_env.board.reading import read_positions
from solitaire_env.engine.deals import Cards
from solitaire_env.engine.moves import COLUMNS
from solitaire_env.engine.rules import Rules
from solitaire_env.unpickling import Restorable

from ..storage.weights import StrategyName
from .afterstates import MAX_SEARCH_NODES, Afterstates, concatenate, find_afterstates
from .boards import Boards, Indices, deal_rows, rows_left
from .rating import Logits, ValueFunction, rate, sigmoid
from .stocks import independent_stocks, stratified_stocks
from .tree import Mask, Tree
from .trials import run_trials

NODES_WITHOUT_TRIALS = 3000  # A budget up to this goes wholly to the first search.
_SEARCH_SHARE = 0.2  # The first search gets this share of a larger budget.
_ENDGAME_BUDGETS = 8
_LEAST_ENDGAME_NODES = 5000  # Playing out even an easy win takes a few thousand nodes.
_TRIAL_OVERHEAD = 100  # The fixed cost of a trial, in nodes.

# The "adaptive" strategy uses stratified rows, runs trials in batches, and stops once more would not help.
_TRIALS_IN_A_BATCH = 48  # Smaller batches spend much of their time in Python.
_NODES_FOR_A_FINALIST = 3500  # A smaller budget is spent on fewer finalists.
_NODES_FOR_A_ROW = 700  # One halving samples at most one row for every this many nodes of the planner.
_DECISIVE_ROWS = 24  # The trials stop if the leader has won all of this many, or has scored in none.

DEFAULT_NODES = 60_000
MAX_NODES = MAX_SEARCH_NODES // _ENDGAME_BUDGETS

Ranking: TypeAlias = tuple[Afterstates, Indices]
"""The afterstates of one board, and their rows with the best first."""


class Stage(NamedTuple):
    """The settings for choosing the position to deal from, at one stage of the game."""

    shortlist: int
    """The number of afterstates that the value rates."""
    finalists: int
    """The largest number of those that get trials."""
    budgets: int
    """The nodes to spend, in multiples of the planner's budget."""
    prior_rows: int
    """The value has the weight of this many trials."""
    settled: float
    """If the best logit is further than this from zero, the game is considered decided and gets no trials."""


# A strategy has a stage for the stock's last row, for the one before it, and so on. Its final stage serves
# all earlier rows. Each weights file names a strategy, so a released strategy must not change.
STRATEGIES: dict[StrategyName, list[Stage]] = {
    # Late in a game, positions differ in tactics that the value does not capture, so they get more trials.
    "pruned": [
        Stage(shortlist=128, finalists=64, budgets=6, prior_rows=2, settled=6.0),
        Stage(shortlist=96, finalists=32, budgets=6, prior_rows=4, settled=4.0),
        Stage(shortlist=64, finalists=32, budgets=5, prior_rows=8, settled=3.5),
        Stage(shortlist=64, finalists=16, budgets=3, prior_rows=16, settled=3.0),
        Stage(shortlist=64, finalists=8, budgets=1, prior_rows=32, settled=3.0),
    ],
    # Before the last row the value hardly separates the afterstates, so many more of them get trials. The
    # shortlists equal those of "pruned", so the two play the same moves at a budget without trials.
    # `win_probability` is defined on such a budget.
    "adaptive": [
        Stage(shortlist=128, finalists=1024, budgets=18, prior_rows=2, settled=4.5),
        Stage(shortlist=96, finalists=64, budgets=8, prior_rows=4, settled=3.5),
        Stage(shortlist=64, finalists=32, budgets=5, prior_rows=8, settled=3.2),
        Stage(shortlist=64, finalists=16, budgets=3, prior_rows=16, settled=3.0),
        Stage(shortlist=64, finalists=16, budgets=2, prior_rows=24, settled=3.0),
        Stage(shortlist=64, finalists=8, budgets=1, prior_rows=32, settled=3.0),
    ],
}


class Planner(Restorable):
    """Plans with about `nodes` positions each time. Without a `value`, the weighted score takes its place."""

    def __init__(
        self, rules: Rules, value: ValueFunction | None, nodes: int, strategy: StrategyName = "pruned"
    ) -> None:
        self._value = value
        self._nodes = nodes
        self._strategy = strategy
        self.tree = Tree(rules)

    @property
    def value(self) -> ValueFunction | None:
        return self._value

    def stage(self, rows: int) -> Stage:
        """The settings for a board with this many rows in its stock."""
        stages = STRATEGIES[self._strategy]
        return stages[min(rows, len(stages)) - 1]

    def rank(self, board: Boards, mask: Mask | None, seed: int, *, at_least_one: bool = True) -> Ranking:
        """Rank the afterstates of one board, given as a batch of one, like its mask."""
        stock_rows = int(rows_left(board)[0])
        if stock_rows == 0:
            return self.search_endgame(board, mask), np.arange(1)
        stage = self.stage(stock_rows)
        nodes = max(min(self._nodes, NODES_WITHOUT_TRIALS), int(_SEARCH_SHARE * self._nodes))
        found = find_afterstates(
            self.tree, board, nodes, stage.shortlist, masks=mask, at_least_one=at_least_one
        )
        rows, logits = self._by_value(found, np.arange(len(found.boards)))
        if self._nodes <= NODES_WITHOUT_TRIALS or len(rows) < 2:
            return found, rows
        if self._value is not None and abs(logits[0]) > stage.settled:
            return found, rows
        budget = stage.budgets * self._nodes
        if stock_rows > 1:
            budget -= int(found.nodes[0])
        elif self._strategy == "adaptive":
            found, distinct = self._widen(found, board, mask)
            rows, logits = self._by_value(found, distinct)
        sample = stratified_stocks if self._strategy == "adaptive" else independent_stocks
        order = self._halve(found.boards[rows], logits, stage, budget, sample(board[0], seed))
        return found, rows[order]

    def search_endgame(self, board: Boards, mask: Mask | None = None) -> Afterstates:
        """A win, or the line that came closest. Pruning finds most wins much sooner, but misses a few."""
        nodes = endgame_nodes(self._nodes)
        found = find_afterstates(self.tree, board, nodes, 1, masks=mask)
        if not found.won[0]:
            found = find_afterstates(self.tree, board, nodes // 4, 1, pruned=False, masks=mask)
        return found

    def _widen(self, found: Afterstates, board: Boards, mask: Mask | None) -> tuple[Afterstates, Indices]:
        """Add the afterstates of a longer search, and of one without pruning, which finds other splits.

        Returns:
            All the afterstates, and the first row of each position, ignoring the order of the columns.
        """
        search = partial(find_afterstates, self.tree, board, masks=mask, at_least_one=False)
        longer = search(self._nodes // 2, self._nodes // 30)
        unpruned = search(self._nodes // 12, self._nodes // 200, pruned=False)
        found = concatenate([found, longer, unpruned])
        piles = read_positions(self.tree.rules, found.boards)["hashes"]
        piles[:, :COLUMNS].sort(axis=1)
        _, first_rows = np.unique(piles, axis=0, return_index=True)
        return found, np.sort(first_rows)

    def _by_value(self, found: Afterstates, rows: Indices) -> tuple[Indices, Logits]:
        logits = rate(self._value, found)[rows]
        order = np.argsort(-logits, kind="stable")
        return rows[order], logits[order]

    def _halve(
        self, boards: Boards, logits: Logits, stage: Stage, budget: int, stocks: Iterator[Cards]
    ) -> Indices:
        """Order ranked boards again, with trials of about `budget` nodes. Those dropped later come first."""
        adaptive = self._strategy == "adaptive"
        rows = np.arange(len(boards))
        finalists = stage.finalists
        if adaptive:
            finalists = min(finalists, max(budget // _NODES_FOR_A_FINALIST, 2))
        most_samples = self._nodes // _NODES_FOR_A_ROW if adaptive else inf
        totals = stage.prior_rows * sigmoid(logits[:finalists])
        trial_totals = np.zeros(len(totals))  # These leave out the prior.
        samples = 0
        while len(totals) > 1 and budget > 0:
            left = len(totals)
            batch = max(_TRIALS_IN_A_BATCH // left, 1) if adaptive else 1
            halvings_left = ceil(log2(left))
            stop = budget - budget // halvings_left  # Each halving gets an equal share.
            last_sample = samples + most_samples
            while budget > stop and samples < last_sample:
                sums, cost = self._try(boards[rows[:left]], np.array(list(islice(stocks, batch))))
                totals += sums
                trial_totals += sums
                samples += batch
                budget -= cost
            order = np.argsort(-totals, kind="stable")
            rows[:left] = rows[order]
            leader_never_varied = trial_totals[order[0]] in (0, samples)
            if adaptive and samples >= _DECISIVE_ROWS and leader_never_varied:
                break
            kept = order[: (left + 1) // 2]
            totals = totals[kept]
            trial_totals = trial_totals[kept]
        return rows

    def _try(self, boards: Boards, stocks: Cards) -> tuple[NDArray[np.float64], int]:
        """Deal the first row of every stock onto every board. Return each board's total, and the cost."""
        cards = stocks[:, :COLUMNS].repeat(len(boards), axis=0)
        dealt = deal_rows(self.tree.rules, np.tile(boards, (len(stocks), 1)), cards)
        results, tried, _ = run_trials(self.tree, self._value, dealt)
        totals = results.reshape(len(stocks), len(boards)).sum(axis=0)
        return totals, int(tried.nodes.sum()) + _TRIAL_OVERHEAD * len(dealt)


def endgame_nodes(nodes: int) -> int:
    """The budget of the endgame search, for a planner's budget of `nodes`."""
    return max(_ENDGAME_BUDGETS * nodes, _LEAST_ENDGAME_NODES)
