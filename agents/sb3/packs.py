"""Grouping a batch of boards by pack length. The features depend on it, but the spaces do not show it."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Rules
from solitaire_env.board.layout import HEIGHTS, UNSEEN, Bytes
from solitaire_env.engine.cards import FOUNDATIONS


class Pack(NamedTuple):
    """The rows of a batch that have one pack length, and the rules with that length."""

    rules: Rules
    rows: NDArray[np.intp] | slice

    def select(self, array: NDArray[Any] | None) -> NDArray[Any] | None:
        return None if array is None else array[self.rows]


def split_by_pack(rules: Rules, boards: Bytes) -> list[Pack]:
    """Group boards that `check_boards` has accepted."""
    # The heights of the piles, the top ranks of the foundations and the stock's size add up to all the cards.
    ranks = boards[:, HEIGHTS:UNSEEN].sum(axis=1) // FOUNDATIONS
    lengths = set(ranks.tolist())
    if len(lengths) == 1:
        return [Pack(_with_ranks(rules, lengths.pop()), slice(None))]
    return [Pack(_with_ranks(rules, length), np.flatnonzero(ranks == length)) for length in sorted(lengths)]


@cache
def _with_ranks(rules: Rules, ranks: int) -> Rules:
    """The rules for one pack length.

    With one opening row, they accept the boards of every variant. No feature depends on the opening rows.
    """
    return Rules.of(rules, ranks=ranks, opening_rows=1)
