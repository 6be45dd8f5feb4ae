"""Fair planning: the best position to deal from, or after the last deal, a win.

A search guided by the weighted score finds positions to deal from, and the learned value picks the best few.
Sequential halving then tries those on determinizations of the unseen cards, with common random numbers, and
drops the worse half until one is left.
"""

from collections.abc import Iterator, Mapping
from itertools import count
from math import exp

import numpy as np
from numpy.typing import NDArray

from solitaire_env.engine.cards import PACK_SIZE
from solitaire_env.engine.deals import Cards, shuffle
from solitaire_env.engine.moves import COLUMNS, DEAL
from solitaire_env.engine.random import state_from
from solitaire_env.engine.rules import Rules
from solitaire_env.features.measures import CARDS_UP, Floats

from .scores import DEALING_SCALE
from .tree import NO_NODE, Indices, Positions, Tree, deal_to
from .value import Value

DEFAULT_NODES = 60_000
MAX_NODES = 400_000  # whose endgame takes about 800 MB

_SHORTLIST, _PER_BUCKET = 40, 4  # positions that the value rates
_ALL_FOR_SEARCH = 3000  # a budget up to this goes wholly to the first search
_SEARCH_SHARE = 0.2  # and of a larger one, this much
_ENDGAME_SHARE = 8
_LEAST_ENDGAME = 5000  # playing out even an easy win takes a few thousand nodes
_SETTLED = 2.7  # beyond this logit, either way, a game is not worth trials
_PRIOR_ROWS = 8  # the value counts for as much as this many trials
_TRIAL_NODES, _TRIAL_ENDGAME_NODES = 300, 3000
_TRIAL_OVERHEAD = 100  # a trial's own cost, in nodes


class Planner:
    """Plans with about `nodes` positions each time, and the tensors of a learned value if there are any."""

    def __init__(self, rules: Rules, tensors: Mapping[str, Floats] | None, nodes: int) -> None:
        self._rules, self._nodes = rules, nodes
        self._value = Value(rules, tensors) if tensors else None
        self.tree, self._trial_tree = Tree(rules), Tree(rules)

    def plan(self, root: Positions, unseen: NDArray[np.uint8], seed: int) -> list[int]:
        """The moves to play from `root`, an array of one position."""
        tree = self.tree
        if not root["stock_size"][0]:
            tree.search(root, max(_ENDGAME_SHARE * self._nodes, _LEAST_ENDGAME))
            return tree.line(tree.best(1)[0] if tree.winner == NO_NODE else tree.winner)
        tree.search(root, max(min(self._nodes, _ALL_FOR_SEARCH), int(_SEARCH_SHARE * self._nodes)))
        nodes, logits = self.shortlist(tree)
        if not len(nodes):  # dealing waits, wherever the search went
            return []
        if self._nodes > _ALL_FOR_SEARCH and not (self._value and abs(logits[0]) > _SETTLED):
            return [*tree.line(self._sequential_halving(nodes, logits, unseen, seed)), DEAL]
        return [*tree.line(nodes[0]), DEAL]

    def shortlist(self, tree: Tree) -> tuple[Indices, Floats]:
        """A search's best nodes to deal from, the best first, and the logits of their results."""
        nodes = tree.best(_SHORTLIST, _PER_BUCKET)
        logits = (
            self._value(tree.nodes.positions[nodes])
            if self._value
            else DEALING_SCALE * tree.nodes.values[nodes]
        )
        order = np.argsort(-logits, kind="stable")
        return nodes[order], logits[order]

    def expected_result(self, tree: Tree, position: Positions, nodes: int, endgame_nodes: int) -> float:
        """Search from a position just dealt to, and return the result to expect, from 0 to 1.

        A win is 1. A loss earns up to 0.65 for coming close, which says far more than its being a loss.
        """
        if position["stock_size"][0]:
            tree.search(position, nodes)
            logits = self.shortlist(tree)[1]
            return _sigmoid(logits[0]) if len(logits) else 0.0
        tree.search(position, endgame_nodes)
        closeness = tree.nodes.values[: tree.size].max() / (
            tree.scores.endgame[CARDS_UP] * self._rules.deck_size
        )
        return 1.0 if tree.winner != NO_NODE else float(min(max(closeness + 0.25, 0), 0.65))

    def _sequential_halving(
        self, nodes: Indices, logits: Floats, unseen: NDArray[np.uint8], seed: int
    ) -> int:
        """The node that does best against sampled rows. The last deal decides most, so it gets the most."""
        rows, last = self._determinizations(unseen, seed), unseen.sum() == COLUMNS
        finalists, budget = (16, _ENDGAME_SHARE * self._nodes) if last else (8, self._nodes - self.tree.size)
        nodes = nodes[:finalists]
        totals = np.array([_PRIOR_ROWS * _sigmoid(logit) for logit in logits[:finalists]])
        while len(nodes) > 1 and budget > 0:
            stop = budget - budget // (len(nodes) - 1).bit_length()  # an equal share for each halving
            while budget > stop:
                dealt = deal_to(self._rules, self.tree.nodes.positions[nodes], next(rows))
                for index, position in enumerate(dealt[:, None]):
                    totals[index] += self.expected_result(
                        self._trial_tree, position, _TRIAL_NODES, _TRIAL_ENDGAME_NODES
                    )
                    budget -= self._trial_tree.size + _TRIAL_OVERHEAD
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


def _sigmoid(logit: float) -> float:
    return 1 / (1 + exp(min(-logit, 50)))
