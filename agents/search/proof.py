"""The complete search, which alone may call a deal unwinnable.

It takes no shortcut: it tries every legal move, and compares positions card by card rather than by hash.
Column order is ignored only once the stock is empty, when the rules no longer tell columns apart.
"""

from typing import NamedTuple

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


class Proof(NamedTuple):
    nodes: int
    complete: bool
    """Whether every reachable position was seen, and none is won."""
    win: list[int] | None


def search_all(rules: Rules, root: Positions, deck: Cards, budget: int) -> Proof:
    """Visit about `budget` of the positions that can be reached from `root`, breadth first."""
    room = budget + MAX_MOVES
    positions, parents, moves = (np.empty(room, dtype) for dtype in (POSITION, np.int32, np.int16))
    positions[0], parents[0] = root[0], 0
    table, scratch = np.full(table_size(room), NO_NODE, np.int32), np.empty(MAX_MOVES, np.int16)
    size, expanded = _search_all(
        compile_rules(rules), deck, budget, positions, parents, moves, table, scratch
    )
    won = bool(is_won(positions.view(np.recarray)[size - 1]))
    return Proof(size, expanded == size and not won, trace(parents, moves, size - 1)[1] if won else None)


@inline
def _same_pile(first: Position, pile: int, second: Position, other: int) -> bool:
    same = first.hashes[pile] == second.hashes[other] and height(first, pile) == height(second, other)
    for depth in range(height(first, pile) if same else 0):
        same &= card_at(first, pile, depth) == card_at(second, other, depth)
    return bool(same)


@inline
def _same_position(first: Position, second: Position) -> bool:
    if first.stock_size != second.stock_size:
        return False
    matched = 0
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
    size, expanded = 1, 0
    _is_new(table, positions, expanded)
    while expanded < size < budget:
        for index in range(list_moves(compiled[0], positions[expanded], legal)):
            positions[size], parents[size], moves[size] = positions[expanded], expanded, legal[index]
            play(compiled[0], positions[size], deck, legal[index])
            size += _is_new(table, positions, size)
            if is_won(positions[size - 1]):
                return size, expanded
        expanded += 1
    return size, expanded
