"""Trials, which are short searches from positions just after a deal, and how many a planner spends."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solitaire_env.features.measures import CARDS_UP

from ..storage.weights import StrategyName
from .afterstates import Afterstates, find_afterstates
from .boards import Boards, rows_left
from .tree import Tree
from .value import Logits, ValueFunction, rate, sigmoid

_MOST_CREDIT = 0.65
_CREDIT_OFFSET = 0.25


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
    if not rows_left(boards[0]):
        found = find_afterstates(tree, boards, endgame_nodes, 1, with_actions=False)
        closeness = found.scores / (tree.scores.endgame[CARDS_UP] * tree.rules.deck_size)
        credit = (closeness + _CREDIT_OFFSET).clip(0, _MOST_CREDIT).astype(np.float64)
        credit[found.nodes < endgame_nodes] = 0
        return np.where(found.won, 1.0, credit), found, np.empty((len(boards), 0))
    found = find_afterstates(tree, boards, nodes, shortlist, at_least_one=False, with_actions=False)
    logits = by_board(found, rate(value, found), shortlist)
    return sigmoid(logits.max(axis=1)), found, logits


def by_board(found: Afterstates, logits: Logits, width: int) -> Logits:
    """Arrange a number for each afterstate in a row for each board, padded with −inf to `width`."""
    if len(logits) == len(found.nodes) * width:
        return logits.reshape(-1, width)
    table = np.full((len(found.nodes), width), -np.inf, logits.dtype)
    table[np.arange(width) < (found.offsets[1:] - found.offsets[:-1])[:, None]] = logits
    return table
