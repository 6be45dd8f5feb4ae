"""Trials: short searches that rate the positions after a sampled row of cards has been dealt."""

import numpy as np
from numpy.typing import NDArray

from solitaire_env.features.measures import CARDS_UP

from .afterstates import Afterstates, find_afterstates
from .boards import Boards, rows_left
from .rating import Logits, ValueFunction, by_board, rate, sigmoid
from .tree import Tree

_MOST_CREDIT = 0.65
_CREDIT_OFFSET = 0.25


def run_trials(
    tree: Tree,
    value: ValueFunction | None,
    boards: Boards,
    nodes: int = 300,
    endgame_nodes: int = 1000,
    shortlist: int = 12,
) -> tuple[NDArray[np.float64], Afterstates, Logits]:
    """Search from each of `boards`, whose stocks are of one size.

    Before the last deal, a trial's result is the value of its best afterstate. In the endgame a win is 1.
    An unfinished search gets partial credit for the best score that it reached, which is more informative
    than 0. A search that runs out of positions gets 0.

    Returns:
        Each trial's result, from 0 to 1, its afterstates, and their values as `by_board` arranges them.
    """
    if rows_left(boards[0]) == 0:
        found = find_afterstates(tree, boards, endgame_nodes, 1, with_actions=False)
        closeness = found.scores / (tree.scores.endgame[CARDS_UP] * tree.rules.deck_size)
        credit = (closeness + _CREDIT_OFFSET).clip(0, _MOST_CREDIT).astype(np.float64)
        credit[found.nodes < endgame_nodes] = 0
        return np.where(found.won, 1.0, credit), found, np.empty((len(boards), 0))
    found = find_afterstates(tree, boards, nodes, shortlist, at_least_one=False, with_actions=False)
    logits = by_board(found, rate(value, found), shortlist)
    return sigmoid(logits.max(axis=1)), found, logits
