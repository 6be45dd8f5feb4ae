"""Dividing a batch of boards by pack length, which the spaces do not show but the features depend on."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Rules
from solitaire_env.engine.cards import FOUNDATIONS
from solitaire_env.features.board import HEIGHTS, UNSEEN, Bytes


class Pack(NamedTuple):
    """The rows of a batch that have one pack length, and the rules with that length."""

    rules: Rules
    rows: NDArray[np.intp] | slice

    def select(self, array: NDArray[Any] | None) -> NDArray[Any] | None:
        return None if array is None else array[self.rows]


def split_by_pack(rules: Rules, boards: Bytes) -> list[Pack]:
    """Divide checked boards. The piles' heights, the foundations' ranks and the stock count every card."""
    ranks = boards[:, HEIGHTS:UNSEEN].sum(axis=1) // FOUNDATIONS
    lengths = set(ranks.tolist())
    if len(lengths) == 1:
        return [Pack(_with_ranks(rules, lengths.pop()), slice(None))]
    return [Pack(_with_ranks(rules, length), np.flatnonzero(ranks == length)) for length in sorted(lengths)]


@cache
def _with_ranks(rules: Rules, ranks: int) -> Rules:
    """One opening row admits the boards of every variant and pack length, and no feature depends on it."""
    return Rules.of(rules, ranks=ranks, opening_rows=1)
