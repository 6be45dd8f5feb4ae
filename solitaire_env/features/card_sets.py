"""Sets of cards and of build keys. A set is an integer in which bit n stands for card n, or for key n."""

import numpy as np

from ..engine.cards import PACK_SIZE, card_of, rank, suit
from ..engine.compiler import inline
from ..engine.compiler.intrinsics import unsigned
from ..engine.legality import BUILD_KEYS
from ..engine.moves import COLUMNS
from ..engine.position import Position

_LOWER_IN_SUIT = np.array(
    [sum(1 << card_of(lower, suit(card)) for lower in range(1, rank(card))) for card in range(PACK_SIZE + 1)]
)


@inline
def contains(members: int, member: int) -> bool:
    return (members >> member) & 1 != 0


@inline
def lower_in_suit(card: int) -> int:
    """The cards that have the suit of `card` and a lower rank."""
    return int(_LOWER_IN_SUIT[unsigned(card)])


@inline
def lower_in_rank(card: int) -> int:
    """The cards of any suit that have a lower rank than `card`."""
    return (1 << card_of(rank(card), 0)) - 1


@inline
def column_top_keys(position: Position, ignored_pile: int) -> int:
    """The build keys of the top cards of all columns except `ignored_pile`."""
    keys = 0
    for column in range(COLUMNS):
        keys |= (column != ignored_pile) << (position.top_keys[column] & (BUILD_KEYS - 1))
    return keys & ~1  # An empty column sets bit 0, which is the key of no card.
