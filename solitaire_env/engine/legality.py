"""Legal move generation, with one function for each rule. `Game`, the envs and the searches all use it.

A set of cards or columns is a bit set: an integer with bit n set for card or column n.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .cards import FOUNDATIONS, card_of, is_red, rank
from .compiler import inline, kernel
from .compiler.intrinsics import bytes_within, lowest_bit, unsigned
from .moves import COLUMNS, DEAL, FOUNDATION, PILES, RESERVE, detail_of, move_of, source_of, target_of
from .position import PileTops, Position, card_at, height, is_won
from .rules import CompiledRules

Moves: TypeAlias = NDArray[np.int16]
"""Move codes."""

MAX_MOVES = 512
"""An upper bound on the number of legal moves: at most 260 into empty columns, 104 to the reserve, 72 onto
cards, 64 back from the foundations, 9 to the foundations, and 1 that deals a row."""


BUILD_KEYS = 64
NO_KEY = -BUILD_KEYS
"""The build key of an empty pile, which no card builds on."""


@inline
def move_at(moves: Moves, index: int) -> int:
    return int(moves[unsigned(index)])


@inline
def build_key(rules: CompiledRules, card: int) -> int:
    """A number such that a card builds on exactly those cards whose key is one higher.

    The key is the card's rank. If colours must alternate, the cards form two series, A♥ 2♠ 3♥… and A♠ 2♥ 3♠…,
    and 32 is added in one of them.
    """
    second_series = (rank(card) + is_red(card)) & rules.alternate_colours
    return rank(card) + BUILD_KEYS // 2 * second_series


@inline
def builds_on(rules: CompiledRules, card: int, parent: int) -> bool:
    """Columns are built down by one rank, and in alternate colours if the rules say so."""
    return build_key(rules, card) + 1 == build_key(rules, parent)


@inline
def columns_taking(position: PileTops, key: int, length: int) -> int:
    """The set of columns that accept some card of a run of `length` cards whose top card has this `key`.

    This evaluates `builds_on` for all columns at once.
    """
    return bytes_within(position.top_keys, key + 1, length)


@inline
def movable(rules: CompiledRules, position: PileTops, pile: int) -> int:
    """The number of cards that may leave `pile` together: its top run, or one card if runs do not move."""
    return int(min(position.runs[pile], rules.longest_move))


@inline
def columns_for(rules: CompiledRules, position: PileTops, pile: int) -> int:
    """The set of non-empty columns that accept cards from `pile`."""
    return columns_taking(position, position.top_keys[pile], movable(rules, position, pile))


@inline
def ready_cards(position: PileTops) -> int:
    """The set of cards that a foundation accepts now. Foundations are built up in suit from the Ace."""
    ready = 0
    for index in range(FOUNDATIONS):
        ready |= 1 << card_of(position.foundations[index // 2, index % 2] + 1, index // 2)
    return ready


@inline
def empty_columns(position: PileTops) -> int:
    """The set of empty columns."""
    return bytes_within(position.runs, 0, 1)


@inline
def fits_empty_column(rules: CompiledRules, card: int) -> bool:
    """Whether an empty column accepts `card`, or a run that starts with it. The rules may require a King."""
    return not rules.kings_only or rank(card) == rules.ranks


@inline
def reserve_is_open(rules: CompiledRules, position: PileTops) -> bool:
    """Whether the reserve accepts cards: it is empty, and the rules allow it at this stock size."""
    return bool((position.runs[RESERVE] == 0) & (position.stock_size <= rules.reserve_stock))


@inline
def may_take_back(rules: CompiledRules, position: PileTops) -> bool:
    """Whether the rules allow a foundation's top card to return to a column at this stock size."""
    return position.stock_size <= rules.take_back_stock


@inline
def is_forward(position: Position, move: int) -> bool:
    """Whether a legal move is a forward move.

    A forward move goes to a foundation, or moves a pile's whole top run onto a card.
    """
    source, target = source_of(move), target_of(move)
    if target == FOUNDATION:
        return True
    if source >= FOUNDATION or target == RESERVE:
        return False
    return height(position, target) > 0 and detail_of(move) == position.runs[source]


@inline
def _may_deal(rules: CompiledRules, position: Position, moves: Moves, found: int) -> bool:
    """Whether a row may be dealt. The stock must not be empty, and the rules may require no forward move."""
    allowed = position.stock_size > 0
    if rules.deal_waits:
        for index in range(found):
            allowed &= not is_forward(position, move_at(moves, index))
    return allowed


@kernel
def list_moves(rules: CompiledRules, position: Position, moves: Moves) -> int:
    """Write the legal moves into `moves`, and return their number. Dealing a row is listed last."""
    if is_won(position):
        return 0
    found = _add_foundation_moves(position, moves, 0)
    found = _add_moves_onto_cards(rules, position, moves, found)
    may_deal = _may_deal(rules, position, moves, found)
    empty_piles = empty_columns(position) | reserve_is_open(rules, position) << RESERVE
    while empty_piles:
        found = _add_moves_into(rules, position, lowest_bit(empty_piles), moves, found)
        empty_piles &= empty_piles - 1
    if may_take_back(rules, position):
        found = _add_take_backs(rules, position, moves, found)
    return _add(moves, found, DEAL, may_deal)


@inline
def _add(moves: Moves, found: int, move: int, legal: bool) -> int:
    """Append `move` if it is `legal`, and return the new count. There is no branch to mispredict."""
    moves[unsigned(found)] = move
    return found + legal


@inline
def _set_if(condition: bool, members: int) -> int:
    """`members if condition else 0`, without a branch."""
    return members * condition


@inline
def _first_pair(pairs: int) -> tuple[int, int]:
    """The first (source, target) in a bit set with one byte for each source and one bit for each target."""
    return lowest_bit(pairs) >> 3, lowest_bit(pairs) & 7


@inline
def _add_foundation_moves(position: Position, moves: Moves, found: int) -> int:
    ready = ready_cards(position)
    for source in range(PILES):
        is_ready = (ready >> position.tops[source]) & 1 != 0
        found = _add(moves, found, move_of(source, FOUNDATION, 1), is_ready)
    return found


@inline
def _add_moves_onto_cards(rules: CompiledRules, position: Position, moves: Moves, found: int) -> int:
    for first, last in ((0, COLUMNS), (RESERVE, PILES)):  # One 64-bit set holds only eight sources.
        pairs = 0
        for source in range(first, last):
            pairs |= columns_for(rules, position, source) << COLUMNS * (source - first)
        while pairs:
            source, target = _first_pair(pairs)
            count = position.top_keys[target] - position.top_keys[first + source]
            found = _add(moves, found, move_of(first + source, target, count), True)
            pairs &= pairs - 1
    return found


@inline
def _add_moves_into(rules: CompiledRules, position: Position, target: int, moves: Moves, found: int) -> int:
    """Append the moves into `target`, which is an empty column or the empty reserve."""
    for source in range(PILES):
        for count in range(1, movable(rules, position, source) + 1):
            legal = target == RESERVE or fits_empty_column(rules, card_at(position, source, count - 1))
            found = _add(moves, found, move_of(source, target, count), legal)
    return found


@inline
def _add_take_backs(rules: CompiledRules, position: Position, moves: Moves, found: int) -> int:
    """Append the moves from a foundation back to a column."""
    tops = position.foundations
    empty = empty_columns(position)
    pairs = 0
    for index in range(FOUNDATIONS):
        top_rank = tops[index // 2, index % 2]
        card = card_of(top_rank, index // 2)
        targets = columns_taking(position, build_key(rules, card), 1)
        targets |= _set_if(fits_empty_column(rules, card), empty)
        is_duplicate = index % 2 == 1 and top_rank == tops[index // 2, 0]  # It would give the same moves.
        pairs |= _set_if((top_rank > 0) & (not is_duplicate), targets) << COLUMNS * index
    while pairs:
        index, target = _first_pair(pairs)
        card = card_of(tops[index // 2, index % 2], index // 2)
        found = _add(moves, found, move_of(FOUNDATION, target, card), True)
        pairs &= pairs - 1
    return found
