"""Which moves the rules allow, a function to a rule. `Game`, the environments and the searches all ask here.

A set of cards or columns is an integer, with bit n for card or column n.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .cards import FOUNDATIONS, card_of, is_red, rank
from .compiled_rules import CompiledRules
from .compiler import inline, kernel
from .compiler.intrinsics import bytes_within, lowest_bit, unsigned
from .moves import COLUMNS, DEAL, FOUNDATION, PILES, RESERVE, detail_of, move_of, source_of, target_of
from .position import Position, card_at, height, is_won

Moves: TypeAlias = NDArray[np.int16]
"""Move codes."""

MAX_MOVES = 512
"""Room for any position's moves: at most 260 into empty columns, 104 to the reserve, 72 onto cards,
64 back from the foundations, 9 up and the deal."""


BUILD_KEYS = 64
NO_KEY = -BUILD_KEYS
"""The build key of an empty pile, which no card builds on."""


@inline
def build_key(rules: CompiledRules, card: int) -> int:
    """A card's rank, plus 32 in one of the two series that alternate in colour: A♥ 2♠ 3♥… and A♠ 2♥ 3♠…"""
    second_series = (rank(card) + is_red(card)) & rules.alternate_colours
    return rank(card) + BUILD_KEYS // 2 * second_series


@inline
def builds_on(rules: CompiledRules, card: int, parent: int) -> bool:
    """Columns are built down by one rank, and in alternate colours if the rules say so."""
    return build_key(rules, card) + 1 == build_key(rules, parent)


@inline
def columns_taking(position: Position, key: int, length: int) -> int:
    """`builds_on` for all columns at once: those that take a card of a run, given its top card's key."""
    return bytes_within(position.top_keys, key + 1, length)


@inline
def movable(rules: CompiledRules, position: Position, pile: int) -> int:
    """A run moves whole or in part, or else only one card does: how many cards may leave `pile` together."""
    return int(min(position.runs[pile], rules.longest_move))


@inline
def columns_for(rules: CompiledRules, position: Position, pile: int) -> int:
    """The columns whose top card takes cards that may leave `pile`."""
    return columns_taking(position, position.top_keys[pile], movable(rules, position, pile))


@inline
def ready_cards(position: Position) -> int:
    """Foundations are built up in suit from the Ace: the set of cards that one would take now."""
    ready = 0
    for index in range(FOUNDATIONS):
        ready |= 1 << card_of(position.foundations[index // 2, index % 2] + 1, index // 2)
    return ready


@inline
def empty_columns(position: Position) -> int:
    return bytes_within(position.runs, 0, 1)


@inline
def fits_empty_column(rules: CompiledRules, card: int) -> bool:
    """An empty column takes any card or run, or else only one that a King leads."""
    return not rules.kings_only or rank(card) == rules.ranks


@inline
def reserve_is_open(rules: CompiledRules, position: Position) -> bool:
    """The reserve takes cards while it is empty: at any time, once the stock is empty, or never."""
    return bool((position.runs[RESERVE] == 0) & (position.stock_size <= rules.reserve_stock))


@inline
def may_take_back(rules: CompiledRules, position: Position) -> bool:
    """A foundation's top card may come back to a column: at any time, once the stock is empty, or never."""
    return position.stock_size <= rules.take_back_stock


@inline
def is_forward(position: Position, move: int) -> bool:
    """Whether a legal move goes to a foundation, or puts onto a card what is not yet built on one."""
    source, target = source_of(move), target_of(move)
    if target == FOUNDATION:
        return True
    if source >= FOUNDATION or target == RESERVE:
        return False
    return height(position, target) > 0 and detail_of(move) == position.runs[source]


@inline
def _may_deal(rules: CompiledRules, position: Position, moves: Moves, found: int) -> bool:
    """A row may be dealt while stock remains: at any time, or only when none of the moves is forward."""
    allowed = position.stock_size > 0
    for index in range(found if rules.deal_waits else 0):
        allowed &= not is_forward(position, moves[index])
    return allowed


@kernel
def list_moves(rules: CompiledRules, position: Position, moves: Moves) -> int:
    """Write the legal moves into `moves`, the deal last, and return how many there are."""
    if is_won(position):
        return 0
    found = _add_moves_up(position, moves, 0)
    found = _add_moves_onto_cards(rules, position, moves, found)
    may_deal = _may_deal(rules, position, moves, found)
    spaces = empty_columns(position) | reserve_is_open(rules, position) << RESERVE
    while spaces:
        found = _add_moves_into(rules, position, lowest_bit(spaces), moves, found)
        spaces &= spaces - 1
    if may_take_back(rules, position):
        found = _add_moves_back(rules, position, moves, found)
    return _add(moves, found, DEAL, may_deal)


@inline
def _add(moves: Moves, found: int, move: int, legal: bool) -> int:
    """Append `move` if it is `legal`, without a branch that the processor would guess wrong."""
    moves[unsigned(found)] = move
    return found + legal


@inline
def _first_pair(pairs: int) -> tuple[int, int]:
    """The first source and target in a set that has a byte for each source, and in it a bit a column."""
    return lowest_bit(pairs) >> 3, lowest_bit(pairs) & 7


@inline
def _add_moves_up(position: Position, moves: Moves, found: int) -> int:
    ready = ready_cards(position)
    for source in range(PILES):
        found = _add(moves, found, move_of(source, FOUNDATION, 1), ready >> position.tops[source] & 1 != 0)
    return found


@inline
def _add_moves_onto_cards(rules: CompiledRules, position: Position, moves: Moves, found: int) -> int:
    for first, last in ((0, COLUMNS), (RESERVE, PILES)):  # a set of pairs holds eight sources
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
    """The moves into an empty column or the empty reserve."""
    for source in range(PILES):
        for count in range(1, movable(rules, position, source) + 1):
            legal = target == RESERVE or fits_empty_column(rules, card_at(position, source, count - 1))
            found = _add(moves, found, move_of(source, target, count), legal)
    return found


@inline
def _add_moves_back(rules: CompiledRules, position: Position, moves: Moves, found: int) -> int:
    tops, empty, pairs = position.foundations, empty_columns(position), 0
    for index in range(FOUNDATIONS):
        top_rank = tops[index // 2, index % 2]
        card = card_of(top_rank, index // 2)
        targets = columns_taking(position, build_key(rules, card), 1) | empty * fits_empty_column(rules, card)
        twin = index % 2 == 1 and top_rank == tops[index // 2, 0]  # one move serves for both
        pairs |= targets * ((top_rank > 0) & (not twin)) << COLUMNS * index
    while pairs:
        index, target = _first_pair(pairs)
        card = card_of(tops[index // 2, index % 2], index // 2)
        found = _add(moves, found, move_of(FOUNDATION, target, card), True)
        pairs &= pairs - 1
    return found
