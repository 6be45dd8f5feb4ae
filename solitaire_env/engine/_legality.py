"""Which moves the rules allow. `Game`, the environments and the searches all ask here."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._cards import card_of, rank
from ._jit import inline, kernel
from ._machine import bytes_within, lowest_bit, unsigned
from ._moves import COLUMNS, DEAL, FOUNDATION, PILES, RESERVE, detail_of, move_of, source_of, target_of
from ._position import Position, card_at, height, is_won, rung
from ._rulebook import Rulebook

Moves: TypeAlias = NDArray[np.int16]
"""Move codes."""

MAX_MOVES = 512
"""Room for any position's moves: at most 260 into empty columns, 104 to the reserve, 72 onto cards,
64 back from the foundations, 9 up and the deal."""


@inline
def ready_cards(position: Position) -> int:
    """The cards that a foundation would take now, as a set with bit n for card n."""
    ready = 0
    for index in range(8):
        ready |= 1 << card_of(position.foundations[index // 2, index % 2] + 1, index // 2)
    return ready


@inline
def empty_columns(position: Position) -> int:
    """A set with bit n for column n."""
    return int(bytes_within(position.runs, 0, 1))


@inline
def fits_empty_column(rules: Rulebook, card: int) -> bool:
    return not rules.kings_only or rank(card) == rules.ranks


@inline
def movable(rules: Rulebook, position: Position, pile: int) -> int:
    """How many cards may leave `pile` together."""
    return int(min(position.runs[pile], rules.longest_move))


@inline
def columns_for(rules: Rulebook, position: Position, pile: int) -> int:
    """The columns whose top card takes the run of `pile` or a part of it, as a set."""
    return int(bytes_within(position.rungs, position.rungs[pile] + 1, movable(rules, position, pile)))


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
def _add(moves: Moves, found: int, move: int, legal: bool) -> int:
    """Append `move` if it is `legal`, without a branch that the processor would guess wrong."""
    moves[unsigned(found)] = move
    return found + legal


@inline
def _add_moves_up(position: Position, moves: Moves, found: int) -> int:
    ready = ready_cards(position)
    for source in range(PILES):
        found = _add(moves, found, move_of(source, FOUNDATION, 1), ready >> position.tops[source] & 1 != 0)
    return found


@inline
def _add_moves_onto_cards(rules: Rulebook, position: Position, moves: Moves, found: int) -> int:
    for first, last in ((0, COLUMNS), (RESERVE, PILES)):
        pairs = 0  # a byte for each source, and in it a bit for each target
        for source in range(first, last):
            pairs |= columns_for(rules, position, source) << 8 * (source - first)
        while pairs:
            source, target = first + (lowest_bit(pairs) >> 3), lowest_bit(pairs) & 7
            count = position.rungs[target] - position.rungs[source]
            found = _add(moves, found, move_of(source, target, count), True)
            pairs &= pairs - 1
    return found


@inline
def _add_moves_into(rules: Rulebook, position: Position, target: int, moves: Moves, found: int) -> int:
    """The moves into an empty column or the empty reserve."""
    for source in range(PILES):
        for count in range(1, movable(rules, position, source) + 1):
            legal = target == RESERVE or fits_empty_column(rules, card_at(position, source, count - 1))
            found = _add(moves, found, move_of(source, target, count), legal)
    return found


@inline
def _add_moves_back(rules: Rulebook, position: Position, moves: Moves, found: int) -> int:
    tops, empty = position.foundations, empty_columns(position)
    pairs = 0  # a byte for each foundation, and in it a bit for each target
    for index in range(8):
        top_rank = tops[index // 2, index % 2]
        card = card_of(top_rank, index // 2)
        parents = bytes_within(position.rungs, rung(rules, card) + 1, 1)
        targets = parents | empty * fits_empty_column(rules, card)
        twin = index % 2 == 1 and top_rank == tops[index // 2, 0]  # one move serves for both
        pairs |= targets * ((top_rank > 0) & (not twin)) << 8 * index
    while pairs:
        index, target = lowest_bit(pairs) >> 3, lowest_bit(pairs) & 7
        card = card_of(tops[index // 2, index % 2], index // 2)
        found = _add(moves, found, move_of(FOUNDATION, target, card), True)
        pairs &= pairs - 1
    return found


@kernel
def list_moves(rules: Rulebook, position: Position, moves: Moves) -> int:
    """Write the legal moves into `moves`, the deal last, and return how many there are."""
    if is_won(position):
        return 0
    found = _add_moves_up(position, moves, 0)
    found = _add_moves_onto_cards(rules, position, moves, found)
    may_deal = position.stock_size > 0
    if rules.deal_waits:
        for index in range(found):
            may_deal &= not is_forward(position, moves[index])
    reserve_open = (position.stock_size <= rules.reserve_stock) & (position.runs[RESERVE] == 0)
    spaces = empty_columns(position) | reserve_open << RESERVE
    while spaces:
        found = _add_moves_into(rules, position, lowest_bit(spaces), moves, found)
        spaces &= spaces - 1
    if position.stock_size <= rules.take_back_stock:
        found = _add_moves_back(rules, position, moves, found)
    return _add(moves, found, DEAL, may_deal)
