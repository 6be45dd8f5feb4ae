"""Fair planning: the best position to deal from, or after the last deal, a win."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from solitaire_env.engine._moves import DEAL
from solitaire_env.engine._rules import Rules

from .._features.measures import Floats
from .judge import make_judge
from .tree import NO_NODE, Positions, Tree

ENDGAME_SHARE = 10


class Planner:
    def __init__(self, rules: Rules, value: Mapping[str, Floats] | None, nodes: int) -> None:
        self._tree, self._nodes = Tree(rules, make_judge(rules, value)), nodes

    def plan(self, root: Positions, unseen: NDArray[np.uint8], seed: int) -> list[int]:
        tree = self._tree
        if not root["stock_size"][0]:
            tree.search(root, ENDGAME_SHARE * self._nodes)
            return tree.line(tree.best(1)[0] if tree.winner == NO_NODE else tree.winner)
        tree.search(root, self._nodes)
        best = tree.best(1)
        return [*tree.line(best[0]), DEAL] if len(best) else []
