"""A position: all that lies face up. The stock's order is kept apart, so a position cannot reveal it.

The piles lie end to end in one array, bottom card first, which keeps a position small enough to copy:

    cards   [ column 0 | column 1 | ... | column 7 | reserve | 0 0 0 ... ]
    starts    ^0         ^1               ^7         ^8        ^9
"""

from typing import Any, TypeAlias

import numpy as np

from ._cards import MAX_CARDS, NO_CARD, is_red, rank
from ._jit import inline
from ._machine import unsigned
from ._moves import PILES
from ._rulebook import Rulebook

POSITION = np.dtype(
    [
        ("cards", np.int8, MAX_CARDS),
        ("starts", np.int8, PILES + 1),
        ("foundations", np.int8, (4, 2)),  # each suit's two top ranks, the higher first
        ("stock_size", np.int8),
        ("last_up", np.int8),  # the card that last went to a foundation, for drawings to mark
        # Derived from the fields above, and kept up to date by every move:
        ("runs", np.int8, PILES),  # the length of the run on top of each pile
        ("tops", np.int8, PILES),  # each pile's top card
        ("rungs", np.int8, PILES),  # the rung of each pile's top card
        ("hashes", np.uint64, PILES),  # each pile's cards, hashed with their heights
    ],
    align=True,
)
Position: TypeAlias = Any
"""A record of dtype `POSITION`."""

NO_RUNG = -64
"""The rung of an empty pile, out of reach of every card's."""


@inline
def height(position: Position, pile: int) -> int:
    return int(position.starts[unsigned(pile + 1)] - position.starts[unsigned(pile)])


@inline
def card_at(position: Position, pile: int, depth: int) -> int:
    """The card of `pile` that has `depth` cards on it, or `NO_CARD` if the pile is too short."""
    index = position.starts[unsigned(pile + 1)] - 1 - depth
    return int(position.cards[unsigned(index)]) if index >= position.starts[unsigned(pile)] else NO_CARD


@inline
def foundation_cards(rules: Rulebook, position: Position) -> int:
    return int(8 * rules.ranks - position.starts[PILES] - position.stock_size)


@inline
def is_won(position: Position) -> bool:
    return bool(position.starts[PILES] == 0 and position.stock_size == 0)


@inline
def rung(rules: Rulebook, card: int) -> int:
    """A card's place on the ladder that runs descend: it builds on the cards one rung higher.

    With alternate colours there are two ladders, one from the black Aces up and one from the red.
    """
    second_ladder = (rank(card) + is_red(card)) & rules.alternate_colours
    return int(rank(card) + 32 * second_ladder)


@inline
def builds_on(rules: Rulebook, card: int, parent: int) -> bool:
    """Whether `card` may be placed on `parent` in the tableau."""
    return rung(rules, card) + 1 == rung(rules, parent)
