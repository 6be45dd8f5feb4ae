"""Sequential halving: choosing among afterstates by their trials on the same sampled rows of cards."""

from collections.abc import Iterator
from itertools import islice
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solitaire_env.engine.deals import Cards

from .afterstates import Afterstates
from .boards import Boards, deal_rows
from .strategies import StageConfig, Strategy
from .tree import Indices, Tree
from .trials import run_trials
from .value import Logits, ValueFunction, logit, sigmoid

_TRIAL_OVERHEAD = 100  # The fixed cost of a trial, in nodes.

# These apply to an adaptive strategy.
_TRIALS_IN_A_BATCH = 48  # Smaller batches spend much of their time in Python.
_NODES_FOR_A_FINALIST = 3500  # A smaller budget is spent on fewer finalists.
_NODES_FOR_A_ROW = 700  # One halving samples at most one row for every this many nodes of the planner.
_DECISIVE_ROWS = 24  # The trials stop if the leader has won all of this many, or has scored in none.


class Ranking(NamedTuple):
    """The afterstates of one board, with the planner's estimates."""

    found: Afterstates
    rows: Indices
    """The rows of `found`, the best first."""
    logits: Logits
    """The planner's estimate for each of `rows`."""


class SequentialHalving(NamedTuple):
    """The settings of one decision. `nodes` is the planner's budget."""

    tree: Tree
    value: ValueFunction | None
    strategy: Strategy
    stage: StageConfig
    nodes: int

    def rank(self, ranking: Ranking, budget: int, sampled_rows: Iterator[Cards]) -> Ranking:
        """Rank the finalists again, with trials of about `budget` nodes. Those dropped later come first."""
        adaptive = self.strategy.adaptive
        rows = ranking.rows.copy()
        logits = ranking.logits.astype(np.float64)
        finalists = self.stage.finalists
        if adaptive:
            finalists = min(finalists, max(budget // _NODES_FOR_A_FINALIST, 2))
        most_samples = self.nodes // _NODES_FOR_A_ROW if adaptive else inf
        totals = self.stage.prior_rows * sigmoid(ranking.logits[:finalists])
        trial_totals = np.zeros(len(totals))  # These leave out the prior.
        samples = 0
        while len(totals) > 1 and budget > 0:
            left = len(totals)
            boards = ranking.found.boards[rows[:left]]
            batch = max(_TRIALS_IN_A_BATCH // left, 1) if adaptive else 1
            stop = budget - budget // (left - 1).bit_length()  # Each halving gets an equal share.
            last_sample = samples + most_samples
            while budget > stop and samples < last_sample:
                sums, cost = self._try_rows(boards, np.array(list(islice(sampled_rows, batch))))
                totals += sums
                trial_totals += sums
                samples += batch
                budget -= cost
            order = np.argsort(-totals, kind="stable")
            rows[:left] = rows[order]
            logits[:left] = logit(totals[order] / (self.stage.prior_rows + samples))
            if adaptive and samples >= _DECISIVE_ROWS and trial_totals[order[0]] in (0, samples):
                break
            kept = order[: (left + 1) // 2]
            totals = totals[kept]
            trial_totals = trial_totals[kept]
        # A finalist that was dropped did worse on the same rows than those that were kept.
        return Ranking(ranking.found, rows, np.minimum.accumulate(logits))

    def _try_rows(self, boards: Boards, rows: Cards) -> tuple[NDArray[np.float64], int]:
        """Deal every row onto every board. Returns each board's sum of results, and the cost in nodes."""
        dealt = deal_rows(self.tree.rules, np.tile(boards, (len(rows), 1)), rows.repeat(len(boards), axis=0))
        trials = run_trials(self.tree, self.value, dealt, self.strategy.trial)
        cost = int(trials.found.nodes.sum()) + _TRIAL_OVERHEAD * len(dealt)
        return trials.results.reshape(len(rows), -1).sum(axis=0), cost
