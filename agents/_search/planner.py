"""Fair planning: the best position to deal from, or after the last deal, a win.

A search guided by the weighted score finds positions to deal from, and the learned value picks the best few.
Each of those is then tried against the same rows, drawn from the unseen cards, and the worse half is dropped
until one is left.
"""

from collections.abc import Mapping
from math import exp

import numpy as np
from numpy.typing import NDArray

from solitaire_env.engine._cards import MAX_CARDS, PACK_SIZE
from solitaire_env.engine._deals import shuffle
from solitaire_env.engine._moves import DEAL
from solitaire_env.engine._random import state_from
from solitaire_env.engine._rules import Rules

from .._features.measures import FOUNDED, Floats
from .._features.scores import DEALING_SCALE
from .tree import NO_NODE, Indices, Positions, Tree, deal_to
from .value import Value

DEFAULT_NODES = 50_000
MAX_NODES = 2_000_000

_SHORTLIST = 40  # positions that the value rates
_PER_FAMILY = 4
_FINALISTS = 8
_TRIAL_NODES = 300
_FIRST_SEARCH_SHARE = 0.2
_LEAST_ENDGAME = 4000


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
            tree.search(root, max(self._nodes, _LEAST_ENDGAME))
            return tree.line(tree.best(1)[0] if tree.winner == NO_NODE else tree.winner)
        tree.search(root, max(min(self._nodes, 2000), int(_FIRST_SEARCH_SHARE * self._nodes)))
        nodes, _ = self.shortlist(tree)
        if not len(nodes):  # dealing waits, wherever the search went
            return []
        return [*tree.line(self._try_out(nodes[:_FINALISTS], unseen, seed, self._nodes - tree.size)), DEAL]

    def shortlist(self, tree: Tree) -> tuple[Indices, Floats]:
        """A search's best nodes to deal from, the best first, and the logits of their results."""
        nodes = tree.best(_SHORTLIST, _PER_FAMILY)
        logits = (
            self._value(tree.nodes.positions[nodes])
            if self._value
            else DEALING_SCALE * tree.nodes.values[nodes]
        )
        order = np.argsort(-logits, kind="stable")
        return nodes[order], logits[order]

    def outlook(self, tree: Tree, position: Positions, nodes: int, endgame_nodes: int) -> float:
        """Search from a position just dealt to, and return the result to expect, from 0 to 1.

        A win is 1. A loss earns up to 0.65 for coming close, which says far more than its being a loss.
        """
        if position["stock_size"][0]:
            tree.search(position, nodes)
            logits = self.shortlist(tree)[1]
            return 1 / (1 + exp(min(-logits[0], 50))) if len(logits) else 0.0
        tree.search(position, endgame_nodes)
        closeness = tree.nodes.values[: tree.size].max() / (
            tree.scores.endgame[FOUNDED] * self._rules.deck_size
        )
        return 1.0 if tree.winner != NO_NODE else float(min(max(closeness + 0.25, 0), 0.65))

    def _try_out(self, nodes: Indices, unseen: NDArray[np.uint8], seed: int, budget: int) -> int:
        positions, totals, rows = self.tree.nodes.positions[nodes], np.zeros(len(nodes)), 0
        cards = np.repeat(np.arange(1, PACK_SIZE + 1, dtype=np.int8), unseen)
        deck = np.zeros(MAX_CARDS, np.int8)
        stock = deck[self._rules.deck_size - len(cards) : self._rules.deck_size]
        while len(nodes) > 1:
            share, spent = budget // (len(nodes) - 1).bit_length(), 0
            if share < 4 * _TRIAL_NODES * len(nodes):
                break
            while spent < share:
                stock[:] = cards
                shuffle(stock, state_from(seed + (len(cards) << 32) + rows))
                rows += 1
                for index, position in enumerate(deal_to(self._rules, positions, deck)[:, None]):
                    totals[index] += self.outlook(self._trial_tree, position, _TRIAL_NODES, 8 * _TRIAL_NODES)
                    spent += self._trial_tree.size + 100
            kept = np.argsort(-totals, kind="stable")[: (len(nodes) + 1) // 2]
            nodes, positions, totals, budget = nodes[kept], positions[kept], totals[kept], budget - spent
        return int(nodes[0])
