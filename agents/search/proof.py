"""The complete search. No other search may report a position as unwinnable.

It takes no shortcut: it tries every legal move, and compares positions card by card rather than by hash.
Column order is ignored only once the stock is empty, when the rules no longer tell columns apart.
"""

import numpy as np
from numpy.typing import NDArray

from solitaire_env.engine.compiled_rules import compile_rules
from solitaire_env.engine.compiler import Records, inline, kernel
from solitaire_env.engine.deals import Cards
from solitaire_env.engine.keys import position_key
from solitaire_env.engine.legality import MAX_MOVES, Moves, list_moves
from solitaire_env.engine.moves import COLUMNS, PILES
from solitaire_env.engine.play import play
from solitaire_env.engine.position import POSITION, Position, card_at, height, is_won
from solitaire_env.engine.rules import Rules

from .containers import table_size
from .tree import NO_NODE, Positions, trace


def search_all(rules: Rules, root: Positions, deck: Cards, budget: int) -> tuple[int, bool, list[int] | None]:
    """Visit about `budget` of the positions that can be reached from `root`, breadth first.

    Returns:
        The number of nodes, whether the position is unwinnable, and the moves of a win if one was found.
    """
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
    won = bool(is_won(positions.view(np.recarray)[size - 1]))
    return size, expanded == size and not won, trace(parents, moves, size - 1)[1] if won else None


@inline
def _same_pile(first: Position, pile: int, second: Position, other: int) -> bool:
    if first.hashes[pile] != second.hashes[other] or height(first, pile) != height(second, other):
        return False
    for depth in range(height(first, pile)):
        if card_at(first, pile, depth) != card_at(second, other, depth):
            return False
    return True


@inline
def _same_position(first: Position, second: Position) -> bool:
    if first.stock_size != second.stock_size:
        return False
    matched = 0  # a bit for each pile of `second` that has a partner
    for pile in range(PILES):
        fixed = first.stock_size > 0 or pile >= COLUMNS
        for other in range(pile if fixed else 0, pile + 1 if fixed else COLUMNS):
            if not matched >> other & 1 and _same_pile(first, pile, second, other):
                matched |= 1 << other
                break
        else:
            return False
    return True


@inline
def _is_new(table: NDArray[np.int32], positions: Positions, node: int) -> bool:
    """Add `node` to the table unless its position is there already."""
    position = positions[node]
    key = position_key(position, position["stock_size"] > 0)
    slot = int(np.int64(key >> np.uint64(1))) & len(table) - 1
    while table[slot] != NO_NODE:
        if _same_position(position, positions[table[slot]]):
            return False
        slot = slot + 1 & len(table) - 1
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
    while expanded < size < budget:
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
