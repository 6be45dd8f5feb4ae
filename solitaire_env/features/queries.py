"""Small questions about cards and moves that several features ask.

A set of cards or of build keys is an integer in which bit n stands for card n, or for key n.
"""

from types import SimpleNamespace
from typing import Any, cast

import numpy as np

from ..engine.cards import MAX_CARDS, NO_CARD, PACK_SIZE, SUITS, card_of, rank
from ..engine.compiler import Records, inline
from ..engine.compiler.intrinsics import (
    bytes_in_set,
    count_bits,
    lowest_bit,
    set_of_bytes,
    sums_in_set,
    unsigned,
)
from ..engine.legality import BUILD_KEYS, build_key, columns_taking, empty_columns, reserve_is_open
from ..engine.moves import COLUMNS, DEAL, FOUNDATION, RESERVE, detail_of, source_of
from ..engine.play import move_cards
from ..engine.position import PileTops, Position, card_at
from ..engine.rules import CompiledRules


@inline
def contains(members: int, member: int) -> bool:
    return (members >> member) & 1 != 0


@inline
def above_lowest_rank(cards: int) -> int:
    """The set of cards that have a higher rank than one of `cards`."""
    lowest_rank = rank(lowest_bit(cards | 1 << PACK_SIZE))  # No card outranks the King that is added.
    return -1 << card_of(lowest_rank + 1, 0)


@inline
def above_in_suit(cards: int) -> int:
    """The set of cards that have a higher rank than one of `cards` of their own suit."""
    above = cards << len(SUITS)
    for doubling in range(4):  # These shifts by 1, 2, 4 and 8 ranks add up to every larger difference.
        above |= above << (len(SUITS) << doubling)
    return above


@inline
def below_in_suit(cards: int) -> int:
    """The set of cards that have a lower rank than one of `cards` of their own suit."""
    below = cards >> len(SUITS)
    for doubling in range(4):
        below |= below >> (len(SUITS) << doubling)
    return below


_LOWER_IN_SUIT = np.array([below_in_suit(1 << card) for card in range(PACK_SIZE + 1)])


@inline
def lower_in_suit(card: int) -> int:
    """`below_in_suit` for one card."""
    return int(_LOWER_IN_SUIT[unsigned(card)])


@inline
def lower_in_rank(card: int) -> int:
    """The cards of any suit that have a lower rank than `card`."""
    return (1 << card_of(rank(card), 0)) - 1


@inline
def column_top_keys(position: PileTops) -> int:
    """The build keys of the top cards of the columns."""
    return int(set_of_bytes(position.top_keys) & ~1)  # An empty column sets bit 0, the key of no card.


@inline
def piles_with_top_in(position: PileTops, cards: int) -> int:
    """The set of piles whose top card is one of `cards`."""
    return int(bytes_in_set(cards, position.tops) | contains(cards, position.tops[RESERVE]) << RESERVE)


@inline
def piles_with_parent(position: PileTops) -> int:
    """The set of piles for whose whole top run the top card of some column is a parent."""
    keys = column_top_keys(position)
    reserve_parent = (position.top_keys[RESERVE] + position.runs[RESERVE]) & (BUILD_KEYS - 1)
    columns = sums_in_set(keys, position.top_keys, position.runs)
    return int(columns | contains(keys, reserve_parent) << RESERVE)


@inline
def other_top_keys(position: PileTops, ignored_pile: int) -> int:
    """The build keys of the top cards of all columns except `ignored_pile`."""
    keys = 0
    for column in range(COLUMNS):
        keys |= (column != ignored_pile) << (position.top_keys[column] & (BUILD_KEYS - 1))
    return keys & ~1  # An empty column sets bit 0, which is the key of no card.


def _keys_of_all_cards(alternate_colours: bool) -> list[int]:
    rules = cast(CompiledRules, SimpleNamespace(alternate_colours=alternate_colours))
    return [build_key(rules, card) for card in range(PACK_SIZE + 1)]


_KEYS = np.array([_keys_of_all_cards(False), _keys_of_all_cards(True)], np.int8)


@inline
def key_of(rules: CompiledRules, card: int) -> int:
    """The build key of a card, or 0 for `NO_CARD`. In loops over all cards, it is faster than `build_key`."""
    return int(np.int64(_KEYS[unsigned(rules.alternate_colours), unsigned(card)]))


_RECIPROCALS = (1 / np.arange(1, 2 * MAX_CARDS + 2)).astype(np.float32)


@inline
def nearness(depth: int) -> Any:
    """The weight of a card at `depth` in its pile: 1, 1/2, 1/3 and so on. It may be the sum of two depths."""
    return _RECIPROCALS[unsigned(depth)]


@inline
def nearness_if(condition: bool, depth: int) -> Any:
    """`nearness(depth) if condition else 0`, without a branch that the processor would mispredict."""
    return np.float32(condition) * _RECIPROCALS[unsigned(depth)]


@inline
def leading_card(position: Position, move: int) -> int:
    """The highest card that moves, or `NO_CARD` for the move that deals a row."""
    source = source_of(move)
    if source < FOUNDATION:
        return card_at(position, source, detail_of(move) - 1)
    return detail_of(move) if source == FOUNDATION else NO_CARD


@inline
def cards_moved(move: int) -> int:
    """The number of cards that move, for any move except the one that deals a row."""
    return 1 if source_of(move) == FOUNDATION else detail_of(move)


@inline
def position_after(rules: CompiledRules, position: Position, move: int, scratch: Records) -> Position:
    """The position after `move`, stored in `scratch`.

    The stock's order is hidden, so the move that deals a row gives an unchanged copy.
    """
    scratch[0] = position
    after: Position = scratch[0]
    if move != DEAL:
        move_cards(rules, after, move)
    return after


@inline
def top_run_targets(position: PileTops, pile: int) -> int:
    """The set of columns whose top card is a parent of the whole top run of `pile`."""
    return columns_taking(position, position.top_keys[pile] + position.runs[pile] - 1, 1)


@inline
def longest_movable(rules: CompiledRules, position: PileTops) -> int:
    """The length of the longest run that can move to another column.

    The run moves at once, or one card at a time through the reserve and the empty columns.
    """
    through_reserve = 2 if reserve_is_open(rules, position) else 1
    card_by_card = through_reserve << count_bits(empty_columns(position))  # Each empty column doubles it.
    return max(rules.longest_move, card_by_card)
