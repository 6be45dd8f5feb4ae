"""A position: the face-up cards. The stock's order is stored separately, so a position cannot reveal it.

The piles are concatenated in one array, bottom card first, so that a position is small and fast to copy:

    cards   [ column 0 | column 1 | ... | column 7 | reserve | 0 0 0 ... ]
    starts    ^0         ^1               ^7         ^8        ^9
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .cards import MAX_CARDS, NO_CARD, SUITS
from .compiled_rules import CompiledRules
from .compiler import dtype_of, inline, member
from .compiler.intrinsics import unsigned
from .moves import PILES

Small: TypeAlias = NDArray[np.int8]


class Position:
    cards: Small = member(np.int8, MAX_CARDS)
    starts: Small = member(np.int8, PILES + 1)
    foundations: Small = member(np.int8, len(SUITS), 2)  # each suit's two top ranks, the higher first
    stock_size: int = member(np.int8)
    last_up: int = member(np.int8)  # the card that last went to a foundation, which rendering highlights
    # Derived from the fields above, and kept up to date by every move:
    runs: Small = member(np.int8, PILES)  # the length of the run on top of each pile
    tops: Small = member(np.int8, PILES)  # each pile's top card
    top_keys: Small = member(np.int8, PILES)  # the build key of each pile's top card
    hashes: NDArray[np.uint64] = member(np.uint64, PILES)  # each pile's cards, hashed with their heights


POSITION = dtype_of(Position)


@inline
def height(position: Position, pile: int) -> int:
    return int(position.starts[unsigned(pile + 1)] - position.starts[unsigned(pile)])


@inline
def card_at(position: Position, pile: int, depth: int) -> int:
    """The card of `pile` that has `depth` cards on it, or `NO_CARD` if the pile is too short."""
    index = position.starts[unsigned(pile + 1)] - 1 - depth
    return int(position.cards[unsigned(index)]) if index >= position.starts[unsigned(pile)] else NO_CARD


@inline
def foundation_cards(rules: CompiledRules, position: Position) -> int:
    return int(rules.deck_size - position.starts[PILES] - position.stock_size)


@inline
def is_won(position: Position) -> bool:
    return bool(position.starts[PILES] == 0 and position.stock_size == 0)
