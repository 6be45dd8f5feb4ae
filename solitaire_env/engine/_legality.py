"""Which moves the rules allow. `Game`, the environments and the searches all ask here."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._cards import NO_CARD, card_of, is_red, rank, suit
from ._jit import inline, kernel
from ._moves import COLUMNS, DEAL, FOUNDATION, PILES, RESERVE, detail_of, move_of, source_of, target_of
from ._position import Position, builds_on, card_at, height, is_won, top
from ._rulebook import Rulebook

Moves: TypeAlias = NDArray[np.int16]
"""Move codes."""

MAX_MOVES = 512
"""Room for any position's moves: at most 260 into empty columns, 104 to the reserve, 72 onto cards,
64 back from the foundations, 9 up and the deal."""

_ALL_SUITS, _RED_SUITS, _BLACK_SUITS = 0b1111, 0b0110, 0b1001


@inline
def fits_foundation(position: Position, card: int) -> bool:
    tops = position.foundations
    return bool((tops[suit(card), 0] == rank(card) - 1) | (tops[suit(card), 1] == rank(card) - 1))


@inline
def fits_column(rules: Rulebook, card: int, parent: int) -> bool:
    """Whether a column whose top is `parent` takes `card`, or a run that `card` leads."""
    if parent == NO_CARD:
        return not rules.kings_only or rank(card) == rules.ranks
    return builds_on(rules, card, parent)


@inline
def children(rules: Rulebook, parent: int) -> int:
    """The cards that build on `parent`, as a set with bit n for card n."""
    suits = _ALL_SUITS
    if rules.alternate_colours:
        suits = _BLACK_SUITS if is_red(parent) else _RED_SUITS
    return (suits << 4 * rank(parent)) >> 7 & ~1


@inline
def movable(rules: Rulebook, position: Position, pile: int) -> int:
    """How many cards may leave `pile` together."""
    return int(min(position.runs[pile], rules.longest_move))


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
def _add_column_moves(
    rules: Rulebook, position: Position, card: int, source: int, detail: int, moves: Moves, found: int
) -> int:
    for target in range(COLUMNS):
        moves[found] = move_of(source, target, detail)
        found += fits_column(rules, card, top(position, target)) & (target != source)
    return found


@kernel
def list_moves(rules: Rulebook, position: Position, moves: Moves) -> int:
    """Write the legal moves into `moves`, the deal last, and return how many there are."""
    if is_won(position):
        return 0
    wanted = 0  # the cards that some column may take; most cards are not among them
    for column in range(COLUMNS):
        parent = top(position, column)
        wanted |= -1 if parent == NO_CARD else children(rules, parent)
    reserve_open = position.stock_size <= rules.reserve_stock and height(position, RESERVE) == 0

    found = 0
    for source in range(PILES):
        if height(position, source) and fits_foundation(position, top(position, source)):
            moves[found] = move_of(source, FOUNDATION, 1)
            found += 1
        for count in range(1, movable(rules, position, source) + 1):
            card = card_at(position, source, count - 1)
            if wanted >> card & 1:
                found = _add_column_moves(rules, position, card, source, count, moves, found)
            if reserve_open:
                moves[found] = move_of(source, RESERVE, count)
                found += 1

    if position.stock_size <= rules.take_back_stock:
        for foundation_suit in range(4):
            higher, lower = position.foundations[foundation_suit, 0], position.foundations[foundation_suit, 1]
            for top_rank in (higher, lower if lower != higher else np.int8(0)):
                card = card_of(top_rank, foundation_suit)
                if top_rank and wanted >> card & 1:
                    found = _add_column_moves(rules, position, card, FOUNDATION, card, moves, found)

    if position.stock_size and not (rules.deal_waits and _any_forward(position, moves, found)):
        moves[found] = DEAL
        found += 1
    return found


@inline
def _any_forward(position: Position, moves: Moves, count: int) -> bool:
    forward = False
    for index in range(count):
        forward |= is_forward(position, moves[index])
    return forward
