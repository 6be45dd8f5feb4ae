"""Planning without knowledge of the stock: the best position to deal from, or after the last deal, a win.

A search guided by the weighted score finds afterstates, and the value picks the best few. Sequential halving
then tries those on determinizations of the unseen cards, with common random numbers, and drops the worse
half until one is left.
"""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from solitaire_env.engine.deals import Cards, shuffle
from solitaire_env.engine.moves import COLUMNS
from solitaire_env.engine.random import state_from
from solitaire_env.engine.rules import Rules

from .afterstates import MAX_SEARCH_NODES, Afterstates, find_afterstates
from .boards import Boards, deal_rows, rows_left, unseen_cards
from .strategies import STRATEGIES, StageConfig, Strategy
from .tree import Indices, Mask, Tree
from .trials import run_trials
from .value import Logits, ValueFunction, logit, rate, sigmoid

_NODES_WITHOUT_TRIALS = 3000  # A budget up to this goes wholly to the first search.
_SEARCH_SHARE = 0.2  # The first search gets this share of a larger budget.
_ENDGAME_BUDGETS = 8
_LEAST_ENDGAME_NODES = 5000  # Playing out even an easy win takes a few thousand nodes.
_TRIAL_OVERHEAD = 100  # The fixed cost of a trial, in nodes.

DEFAULT_NODES = 60_000
MAX_NODES = MAX_SEARCH_NODES // _ENDGAME_BUDGETS


class Ranking(NamedTuple):
    """The afterstates of one board, and the planner's opinion of them."""

    found: Afterstates
    rows: Indices
    """The rows of `found`, the best first."""
    logits: Logits
    """The planner's estimate for each of `rows`."""


class Planner:
    """Plans with about `nodes` positions each time. Without a `value`, the weighted score takes its place."""

    _strategy = STRATEGIES["unpruned"]  # A planner that release 1.0.0 pickled has none of its own.

    def __init__(self, rules: Rules, value: ValueFunction | None, nodes: int, strategy: Strategy) -> None:
        self._rules = rules
        self._value = value
        self._nodes = nodes
        self._strategy = strategy
        self.tree = Tree(rules)

    @property
    def value(self) -> ValueFunction | None:
        return self._value

    def rank(self, board: Boards, mask: Mask | None, seed: int, *, at_least_one: bool = True) -> Ranking:
        """Rank the afterstates of one board, given as a batch of one, like its mask."""
        rounds = int(rows_left(board)[0])
        if not rounds:
            found = self.search_endgame(board, mask)
            return Ranking(found, np.arange(1), np.where(found.won, np.inf, -np.inf))
        stage = self._strategy.stage(rounds)
        nodes = max(min(self._nodes, _NODES_WITHOUT_TRIALS), int(_SEARCH_SHARE * self._nodes))
        pruned = self._strategy.trial.pruned
        found = find_afterstates(
            self.tree, board, nodes, stage.shortlist, pruned=pruned, masks=mask, at_least_one=at_least_one
        )
        logits = rate(self._value, found)
        rows = np.argsort(-logits, kind="stable")
        ranking = Ranking(found, rows, logits[rows])
        if self._nodes <= _NODES_WITHOUT_TRIALS or len(rows) < 2:
            return ranking
        if self._value is not None and abs(ranking.logits[0]) > stage.settled:
            return ranking
        budget = stage.budgets * self._nodes - (int(found.nodes[0]) if rounds > 1 else 0)
        return self._sequential_halving(ranking, stage, budget, _sample_rows(board[0], seed))

    def search_endgame(self, board: Boards, mask: Mask | None = None) -> Afterstates:
        """A win, or the line that came closest. Pruning finds most wins much sooner, but misses a few."""
        nodes = endgame_nodes(self._nodes)
        pruned = self._strategy.trial.pruned
        found = find_afterstates(self.tree, board, nodes, 1, pruned=pruned, masks=mask)
        if pruned and not found.won[0]:
            found = find_afterstates(self.tree, board, nodes // 4, 1, pruned=False, masks=mask)
        return found

    def _sequential_halving(
        self, ranking: Ranking, stage: StageConfig, budget: int, sampled_rows: Iterator[Cards]
    ) -> Ranking:
        """Rank the finalists again by their trials. Those that were dropped later come first."""
        rows = ranking.rows.copy()
        logits = ranking.logits.astype(np.float64)
        totals = stage.prior_rows * sigmoid(ranking.logits[: stage.finalists])
        weight = stage.prior_rows
        while len(totals) > 1 and budget > 0:
            left = len(totals)
            finalists = ranking.found.boards[rows[:left]]
            stop = budget - budget // (left - 1).bit_length()  # Each halving gets an equal share.
            while budget > stop:
                dealt = deal_rows(self._rules, finalists, next(sampled_rows))
                trials = run_trials(self.tree, self._value, dealt, self._strategy.trial)
                totals += trials.results
                weight += 1
                budget -= int(trials.found.nodes.sum()) + _TRIAL_OVERHEAD * left
            order = np.argsort(-totals, kind="stable")
            rows[:left] = rows[order]
            logits[:left] = logit(totals[order] / weight)
            totals = totals[order[: (left + 1) // 2]]
        # A finalist that was dropped did worse on the same rows than those that were kept.
        return Ranking(ranking.found, rows, np.minimum.accumulate(logits))


def endgame_nodes(nodes: int) -> int:
    """The budget of the endgame search, for a planner's budget of `nodes`."""
    return max(_ENDGAME_BUDGETS * nodes, _LEAST_ENDGAME_NODES)


def _sample_rows(board: Boards, seed: int) -> Iterator[Cards]:
    """Rows of cards that the next deal could be."""
    unseen = unseen_cards(board)
    for sample in count():
        stock = unseen.copy()
        shuffle(stock, state_from(seed + (len(unseen) << 32) + sample))
        yield stock[:COLUMNS]
