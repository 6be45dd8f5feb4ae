"""Fair planning: the best position to deal from, or after the last deal, a win.

A search guided by the weighted score finds positions to deal from, and the learned value picks the best few.
Sequential halving then tries those on determinizations of the unseen cards, with common random numbers, and
drops the worse half until one is left.
"""

from collections.abc import Iterator, Mapping
from itertools import count

import numpy as np
from numpy.typing import NDArray

from solitaire_env.engine.cards import PACK_SIZE
from solitaire_env.engine.deals import Cards, shuffle
from solitaire_env.engine.moves import COLUMNS, DEAL
from solitaire_env.engine.random import state_from
from solitaire_env.engine.rules import Rules
from solitaire_env.features.measures import Floats

from .strategies import STRATEGIES, Strategy
from .tree import NO_NODE, Indices, Positions, Tree, deal_to
from .trials import PER_BUCKET, rate, run_trials, sigmoid
from .value import Value

DEFAULT_NODES = 60_000
MAX_NODES = 400_000  # whose endgame takes about 800 MB

_ALL_FOR_SEARCH = 3000  # a budget up to this goes wholly to the first search
_SEARCH_SHARE = 0.2  # and of a larger one, this much
_ENDGAME_SHARE = 8
_LEAST_ENDGAME = 5000  # playing out even an easy win takes a few thousand nodes
_TRIAL_OVERHEAD = 100  # a trial's own cost, in nodes


class Planner:
    """Plans with about `nodes` positions each time, and the tensors of a learned value if there are any."""

    _strategy = STRATEGIES["unpruned"]  # for one that release 1.0.0 pickled

    def __init__(
        self, rules: Rules, tensors: Mapping[str, Floats] | None, nodes: int, strategy: Strategy
    ) -> None:
        self._rules, self._nodes, self._strategy = rules, nodes, strategy
        self._value = Value(rules, tensors) if tensors else None
        self.tree, self._trial_tree = Tree(rules), Tree(rules)

    def plan(self, root: Positions, unseen: NDArray[np.uint8], seed: int) -> list[int]:
        """The moves to play from `root`, an array of one position."""
        tree, (trial, contests) = self.tree, self._strategy
        if not (rows := int(root["stock_size"][0]) // COLUMNS):
            return self._play_out(root)
        first_nodes = max(min(self._nodes, _ALL_FOR_SEARCH), int(_SEARCH_SHARE * self._nodes))
        tree.search(root, first_nodes, pruned=trial.pruned)
        contest = contests[min(rows, len(contests)) - 1]
        nodes, logits = self.shortlist(contest.shortlist)
        if not len(nodes):  # dealing waits, wherever the search went
            return []
        if self._nodes <= _ALL_FOR_SEARCH or (self._value and abs(logits[0]) > contest.settled):
            return [*tree.line(nodes[0]), DEAL]
        budget = contest.budgets * self._nodes - (tree.size if rows > 1 else 0)
        priors = contest.prior_rows * sigmoid(logits[: contest.finalists])
        chosen = self._sequential_halving(
            nodes[: contest.finalists], priors, budget, self._determinizations(unseen, seed)
        )
        return [*tree.line(chosen), DEAL]

    def shortlist(self, count: int) -> tuple[Indices, Floats]:
        """The search's best nodes to deal from, the best first, and the logits of their results."""
        nodes = self.tree.best(count, PER_BUCKET)
        logits = rate(self._value, self.tree.nodes.positions[nodes], self.tree.nodes.values[nodes])
        order = np.argsort(-logits, kind="stable")
        return nodes[order], logits[order]

    def _play_out(self, root: Positions) -> list[int]:
        """A win, or the line that came closest. Pruning finds most wins far sooner, but misses a few."""
        tree, budget = self.tree, max(_ENDGAME_SHARE * self._nodes, _LEAST_ENDGAME)
        for pruned in (True, False) if self._strategy.trial.pruned else (False,):
            tree.search(root, budget, pruned=pruned)
            if tree.winner != NO_NODE:
                return tree.line(tree.winner)
            budget //= 4
        return tree.line(tree.best(1)[0])

    def _sequential_halving(
        self, nodes: Indices, totals: NDArray[np.float64], budget: int, decks: Iterator[Cards]
    ) -> int:
        """The node that does best against the rows of `decks`. Its results are added to `totals`."""
        while len(nodes) > 1 and budget > 0:
            stop = budget - budget // (len(nodes) - 1).bit_length()  # an equal share for each halving
            finalists = self.tree.nodes.positions[nodes]
            while budget > stop:
                dealt = deal_to(self._rules, finalists, next(decks))
                outcomes = run_trials(self._trial_tree, self._value, dealt, self._strategy.trial)
                totals += outcomes.results
                budget -= int(outcomes.sizes.sum()) + _TRIAL_OVERHEAD * len(nodes)
            kept = np.argsort(-totals, kind="stable")[: (len(nodes) + 1) // 2]
            nodes, totals = nodes[kept], totals[kept]
        return int(nodes[0])

    def _determinizations(self, unseen: NDArray[np.uint8], seed: int) -> Iterator[Cards]:
        """Decks that end in the unseen cards, shuffled."""
        deck, cards = np.zeros(self._rules.deck_size, np.int8), np.arange(1, PACK_SIZE + 1).repeat(unseen)
        for sample in count():
            deck[-len(cards) :] = cards
            shuffle(deck[-len(cards) :], state_from(seed + (len(cards) << 32) + sample))
            yield deck
