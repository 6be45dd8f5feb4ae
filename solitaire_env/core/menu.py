"""The menu: a short list of candidate moves from the action mask, sorted by kind and by rank."""

import numpy as np
from numpy.typing import NDArray

from ..board.candidates import is_candidate
from ..engine.cards import KING, rank
from ..engine.compiler import inline, kernel, member
from ..engine.compiler.intrinsics import unsigned
from ..engine.legality import Moves, move_at
from ..engine.moves import DEAL, MOVE_CODES
from ..engine.position import Position
from ..engine.rules import CompiledRules
from ..features.menu import MAX_MENU_SIZE
from ..features.move_kinds import move_kind
from ..features.queries import leading_card


class Menu:
    count: int = member(np.int32)
    entries: NDArray[np.int32] = member(np.int32, MAX_MENU_SIZE + 1)  # sorted; one extra for insertion


@inline
def _entry(rules: CompiledRules, position: Position, move: int) -> int:
    """A sort key whose low bits are the move's code. It sorts by kind, and then by descending rank."""
    below_king = KING - rank(leading_card(position, move))
    order = move_kind(rules, position, move) * (KING + 1) + below_king
    return order * MOVE_CODES + move


@inline
def menu_move(menu: Menu, row: int) -> int:
    """The move in a row of a non-empty menu. If there are fewer moves than rows, the moves repeat."""
    return int(menu.entries[unsigned(row % menu.count)] % MOVE_CODES)


@inline
def _insert(menu: Menu, size: int, entry: int) -> None:
    """Insert `entry` in sorted order, and keep at most the first `size` entries."""
    place = menu.count
    while place and menu.entries[unsigned(place - 1)] > entry:
        menu.entries[unsigned(place)] = menu.entries[unsigned(place - 1)]
        place -= 1
    menu.entries[unsigned(place)] = entry
    menu.count = min(menu.count + 1, size)


@kernel
def fill_menu(rules: CompiledRules, position: Position, allowed: Moves, size: int, menu: Menu) -> None:
    """List at most `size` of the `allowed` moves. If dealing a row is allowed, it must come last in them."""
    menu.count = 0
    for index in range(len(allowed)):
        move = move_at(allowed, index)
        if is_candidate(rules, position, move):
            _insert(menu, size, _entry(rules, position, move))
    if menu.count == 0:  # The game continues while any move is allowed, so list the filtered moves.
        for index in range(len(allowed)):
            _insert(menu, size, _entry(rules, position, move_at(allowed, index)))
    elif allowed[-1] == DEAL:  # Dealing a row is always listed. In a full menu, it replaces the last move.
        menu.entries[menu.count - 1] = max(menu.entries[menu.count - 1], _entry(rules, position, DEAL))
