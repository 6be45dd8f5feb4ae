"""The menu: the few allowed moves worth considering, in an order made of their kinds and ranks."""

import numpy as np
from numpy.typing import NDArray

from ..engine.cards import KING, rank
from ..engine.compiled_rules import CompiledRules
from ..engine.compiler import inline, kernel, member
from ..engine.compiler.intrinsics import unsigned
from ..engine.legality import Moves
from ..engine.moves import DEAL, MOVE_CODES
from ..engine.position import Position
from ..features.choices import is_distinct, is_idle_take_back
from ..features.menu import MAX_MENU_SIZE, kind_of, leading_card


class Menu:
    count: int = member(np.int32)
    entries: NDArray[np.int32] = member(np.int32, MAX_MENU_SIZE + 1)  # in order, and one that was cut


@inline
def _entry(rules: CompiledRules, position: Position, move: int) -> int:
    """A move's code, under digits that sort it by kind and then from the highest rank down."""
    return (
        kind_of(rules, position, move) * (KING + 1) + KING - rank(leading_card(position, move))
    ) * MOVE_CODES + move


@inline
def menu_move(menu: Menu, row: int) -> int:
    """The move in a row of a menu that is not empty. A short menu repeats itself."""
    return int(menu.entries[unsigned(row % menu.count)] % MOVE_CODES)


@inline
def _insert(menu: Menu, size: int, entry: int) -> None:
    place = menu.count
    while place and menu.entries[unsigned(place - 1)] > entry:
        menu.entries[unsigned(place)] = menu.entries[unsigned(place - 1)]
        place -= 1
    menu.entries[unsigned(place)] = entry
    menu.count = min(menu.count + 1, size)


@kernel
def fill_menu(rules: CompiledRules, position: Position, allowed: Moves, size: int, menu: Menu) -> None:
    """List at most `size` of the `allowed` moves, of which the deal can only be the last."""
    menu.count = 0
    for move in allowed:
        if is_distinct(position, move) and not is_idle_take_back(rules, position, move):
            _insert(menu, size, _entry(rules, position, move))
    if menu.count == 0:  # the game goes on for as long as the mask allows anything
        for move in allowed:
            _insert(menu, size, _entry(rules, position, move))
    elif allowed[-1] == DEAL:  # which is never cut
        menu.entries[menu.count - 1] = max(menu.entries[menu.count - 1], _entry(rules, position, DEAL))
