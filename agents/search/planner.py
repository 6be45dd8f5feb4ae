"""Planning without knowledge of the stock: the best position to deal from, or after the last deal, a win.

A search guided by the weighted score finds afterstates, and the value picks the best few. Sequential halving
then tries those on determinizations of the unseen cards, with common random numbers, and drops the worse
half until one is left.
"""

import numpy as np

from solitaire_env.board.reading import read_positions
from solitaire_env.engine.moves import COLUMNS
from solitaire_env.engine.rules import Rules

from .afterstates import MAX_SEARCH_NODES, Afterstates, concatenate, find_afterstates
from .boards import Boards, rows_left
from .halving import Ranking, SequentialHalving
from .sampling import independent_rows, stratified_rows
from .strategies import STRATEGIES, Strategy
from .tree import Indices, Mask, Tree
from .value import ValueFunction, rate

NODES_WITHOUT_TRIALS = 3000  # A budget up to this goes wholly to the first search.
_SEARCH_SHARE = 0.2  # The first search gets this share of a larger budget.
_ENDGAME_BUDGETS = 8
_LEAST_ENDGAME_NODES = 5000  # Playing out even an easy win takes a few thousand nodes.

DEFAULT_NODES = 60_000
MAX_NODES = MAX_SEARCH_NODES // _ENDGAME_BUDGETS


class Planner:
    """Plans with about `nodes` positions each time. Without a `value`, the weighted score takes its place."""

    _strategy = STRATEGIES["pruned"]  # A planner that release 1.0.0 pickled has none of its own.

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
        nodes = max(min(self._nodes, NODES_WITHOUT_TRIALS), int(_SEARCH_SHARE * self._nodes))
        pruned = self._strategy.trial.pruned
        found = find_afterstates(
            self.tree, board, nodes, stage.shortlist, pruned=pruned, masks=mask, at_least_one=at_least_one
        )
        ranking = self._by_value(found, np.arange(len(found.boards)))
        if self._nodes <= NODES_WITHOUT_TRIALS or len(ranking.rows) < 2:
            return ranking
        if self._value is not None and abs(ranking.logits[0]) > stage.settled:
            return ranking
        if stage.widened:
            ranking = self._widen(ranking, board, mask)
        budget = stage.budgets * self._nodes - (int(found.nodes[0]) if rounds > 1 else 0)
        sample = stratified_rows if self._strategy.adaptive else independent_rows
        halving = SequentialHalving(self.tree, self._value, self._strategy, stage, self._nodes)
        return halving.rank(ranking, budget, sample(board[0], seed))

    def search_endgame(self, board: Boards, mask: Mask | None = None) -> Afterstates:
        """A win, or the line that came closest. Pruning finds most wins much sooner, but misses a few."""
        nodes = endgame_nodes(self._nodes)
        pruned = self._strategy.trial.pruned
        found = find_afterstates(self.tree, board, nodes, 1, pruned=pruned, masks=mask)
        if pruned and not found.won[0]:
            found = find_afterstates(self.tree, board, nodes // 4, 1, pruned=False, masks=mask)
        return found

    def _widen(self, ranking: Ranking, board: Boards, mask: Mask | None) -> Ranking:
        """Add the afterstates of a longer pruned search and of an unpruned one, which finds other splits."""
        parts = [ranking.found]
        for pruned, nodes, count in (
            (True, self._nodes // 2, self._nodes // 30),
            (False, self._nodes // 12, self._nodes // 200),
        ):
            parts.append(
                find_afterstates(
                    self.tree, board, nodes, count, pruned=pruned, masks=mask, at_least_one=False
                )
            )
        found = concatenate(parts)
        return self._by_value(found, self._distinct_rows(found))

    def _distinct_rows(self, found: Afterstates) -> Indices:
        """The first row of each position, ignoring the order of the columns."""
        piles = read_positions(self._rules, found.boards)["hashes"]
        piles[:, :COLUMNS].sort(axis=1)
        return np.sort(np.unique(piles, axis=0, return_index=True)[1])

    def _by_value(self, found: Afterstates, rows: Indices) -> Ranking:
        logits = rate(self._value, found)[rows]
        order = np.argsort(-logits, kind="stable")
        return Ranking(found, rows[order], logits[order])


def endgame_nodes(nodes: int) -> int:
    """The budget of the endgame search, for a planner's budget of `nodes`."""
    return max(_ENDGAME_BUDGETS * nodes, _LEAST_ENDGAME_NODES)
