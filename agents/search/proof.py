"""The complete search, which is the only one that may report a position as unwinnable.

It tries every legal move, and compares positions card by card. Column order is ignored only once the stock is
empty, when the rules ignore it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solitaire_env.engine.compiler import Records, inline, kernel
from solitaire_env.engine.deals import Cards
from solitaire_env.engine.legality import MAX_MOVES, Moves, list_moves
from solitaire_env.engine.moves import COLUMNS, PILES
from solitaire_env.engine.play import play
from solitaire_env.engine.position import POSITION, Position, card_at, height, is_won, position_key
from solitaire_env.engine.rules import Rules, compile_rules

from .transpositions import first_slot, next_slot, table_size
from .tree import NO_NODE, Positions, trace


class Proof(NamedTuple):
    """What the complete search found. If its budget ran out, it has neither a loss nor a win."""

    nodes: int
    is_lost: bool
    win: list[int] | None


def search_all(rules: Rules, root: Positions, deck: Cards, budget: int) -> Proof:
    """Visit about `budget` positions that can be reached from `root`, breadth first."""
    capacity = budget + MAX_MOVES
    positions = np.empty(capacity, POSITION)
    parents = np.empty(capacity, np.int32)
    moves = np.empty(capacity, np.int16)
    table = np.full(table_size(capacity), NO_NODE, np.int32)
    scratch = np.empty(MAX_MOVES, np.int16)
    positions[0] = root[0]
    parents[0] = 0
    size, expanded = _search_all(
        compile_rules(rules), deck, budget, positions, parents, moves, table, scratch
    )
    last = size - 1
    if is_won(positions.view(np.recarray)[last]):
        _, win = trace(parents, moves, last)
        return Proof(size, is_lost=False, win=win)
    return Proof(size, is_lost=expanded == size, win=None)


@inline
def _same_pile(first: Position, pile: int, second: Position, other: int) -> bool:
    if first.hashes[pile] != second.hashes[other] or height(first, pile) != height(second, other):
        return False
    for depth in range(height(first, pile)):
        if card_at(first, pile, depth) != card_at(second, other, depth):
            return False
    return True


@inline
def _same_columns_in_any_order(first: Position, second: Position) -> bool:
    matched = 0  # This has a bit for each column of `second` that has a partner.
    for column in range(COLUMNS):
        for other in range(COLUMNS):
            bit = 1 << other
            if (matched & bit) == 0 and _same_pile(first, column, second, other):
                matched |= bit
                break
        else:
            return False
    return True


@inline
def _same_position(first: Position, second: Position) -> bool:
    if first.stock_size != second.stock_size:
        return False
    is_ordered = first.stock_size > 0
    first_fixed_pile = 0 if is_ordered else COLUMNS
    for pile in range(first_fixed_pile, PILES):
        if not _same_pile(first, pile, second, pile):
            return False
    return is_ordered or _same_columns_in_any_order(first, second)


@inline
def _is_new(table: NDArray[np.int32], positions: Positions, node: int) -> bool:
    """Add `node` to the table unless its position is there already."""
    position = positions[node]
    key = position_key(position, position["stock_size"] > 0)
    slot = first_slot(key, len(table))
    while table[slot] != NO_NODE:
        if _same_position(position, positions[table[slot]]):
            return False
        slot = next_slot(slot, len(table))
    table[slot] = node
    return True


@kernel
def _search_all(
    compiled: Records,
    deck: Cards,
    budget: int,
    positions: Positions,
    parents: NDArray[np.int32],
    moves: Moves,
    table: NDArray[np.int32],
    legal: Moves,
) -> tuple[int, int]:
    """Returns how many nodes were found and how many expanded. A won position is the last found."""
    size = 1
    expanded = 0
    _is_new(table, positions, expanded)
    while expanded < size and size < budget:
        for index in range(list_moves(compiled[0], positions[expanded], legal)):
            positions[size] = positions[expanded]
            parents[size] = expanded
            moves[size] = legal[index]
            play(compiled[0], positions[size], deck, legal[index])
            if _is_new(table, positions, size):
                size += 1
            if is_won(positions[size - 1]):
                return size, expanded
        expanded += 1
    return size, expanded
