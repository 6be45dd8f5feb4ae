"""Trials: short searches from positions just after a deal, and the results to expect from them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solitaire_env.board.layout import STOCK_SIZE
from solitaire_env.features.measures import CARDS_UP

from .afterstates import Afterstates, find_afterstates
from .boards import Boards
from .strategies import TrialConfig
from .tree import Tree
from .value import Logits, ValueFunction, rate, sigmoid

_MOST_CREDIT = 0.65
_CREDIT_OFFSET = 0.25


class Trials(NamedTuple):
    results: NDArray[np.float64]
    """The expected result of each trial, from 0 to 1."""
    found: Afterstates
    logits: Logits
    """Shape (trials, shortlist): the values of each trial's afterstates, padded with −inf."""


def run_trials(tree: Tree, value: ValueFunction | None, boards: Boards, config: TrialConfig) -> Trials:
    """Search from each of `boards`, whose stocks are of one size.

    Before the last deal, a trial's result is the value of its best afterstate. In the endgame a win is 1.
    An unfinished search gets partial credit for the best score that it reached, which is more informative
    than 0. A pruned search that runs out of positions gets 0.
    """
    if not boards[0, STOCK_SIZE]:
        found = find_afterstates(
            tree, boards, config.endgame_nodes, 1, pruned=config.pruned, with_actions=False
        )
        closeness = found.scores / (tree.scores.endgame[CARDS_UP] * tree.rules.deck_size)
        credit = (closeness + _CREDIT_OFFSET).clip(0, _MOST_CREDIT).astype(np.float64)
        if config.pruned:
            credit[found.nodes < config.endgame_nodes] = 0
        return Trials(np.where(found.won, 1.0, credit), found, np.empty((len(boards), 0)))
    found = find_afterstates(
        tree,
        boards,
        config.nodes,
        config.shortlist,
        pruned=config.pruned,
        at_least_one=False,
        with_actions=False,
    )
    logits = by_board(found, rate(value, found), config.shortlist)
    return Trials(sigmoid(logits.max(axis=1)), found, logits)


def by_board(found: Afterstates, logits: Logits, width: int) -> Logits:
    """Arrange a number for each afterstate in a row for each board, padded with −inf to `width`."""
    if len(logits) == len(found.nodes) * width:
        return logits.reshape(-1, width)
    table = np.full((len(found.nodes), width), -np.inf, logits.dtype)
    table[np.arange(width) < (found.offsets[1:] - found.offsets[:-1])[:, None]] = logits
    return table
