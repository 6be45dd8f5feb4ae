"""The numbers of the `"menu"` observation: a row for each move, and then the position's context."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..engine.cards import KING, NO_CARD, rank
from ..engine.checks import InputError
from ..engine.compiled_rules import CompiledRules
from ..engine.compiler import Records, inline, kernel
from ..engine.moves import COLUMNS, DEAL, FOUNDATION, RESERVE, detail_of, source_of, target_of
from ..engine.position import Position, card_at
from .measures import Floats

MENU_SIZE = 8
MAX_MENU_SIZE = 128
LIMIT = 10.0

# The kinds of move, in the menu's order.
UP, RUN_ONTO_CARD, DEALING, RUN_INTO_SPACE, TO_RESERVE, PART_ONTO_CARD, PART_INTO_SPACE, BACK = range(8)

ROW_NAMES = ("up", "deal", "rank")
CONTEXT_NAMES = ("stock",)


class MenuParts(NamedTuple):
    """Menu observations as named arrays, behind their batch dimensions."""

    rows: Any
    """(..., menu_size, len(row_names))"""
    context: Any
    """(..., len(context_names))"""
    row_names: tuple[str, ...]
    context_names: tuple[str, ...]


def split_menu(observations: ArrayLike) -> MenuParts:
    """Name the parts of one `"menu"` observation, or of a batch of any shape. Tensors stay tensors."""
    given: Any = observations if hasattr(observations, "reshape") else np.asarray(observations)
    size, rest = divmod((given.shape[-1] if given.ndim else 0) - len(CONTEXT_NAMES), len(ROW_NAMES))
    if rest or not 1 <= size <= MAX_MENU_SIZE:
        raise InputError(
            f"expected 'menu' observations, of {len(ROW_NAMES)} numbers a row and {len(CONTEXT_NAMES)} more, "
            f"not shape {tuple(given.shape)}"
        )
    rows = given[..., : -len(CONTEXT_NAMES)].reshape(*given.shape[:-1], size, len(ROW_NAMES))
    return MenuParts(rows, given[..., -len(CONTEXT_NAMES) :], ROW_NAMES, CONTEXT_NAMES)


@inline
def leading_card(position: Position, move: int) -> int:
    """The highest card that moves, and `NO_CARD` for the deal."""
    source = source_of(move)
    if source >= FOUNDATION:
        return detail_of(move) if source == FOUNDATION else NO_CARD
    return card_at(position, source, detail_of(move) - 1)


@inline
def kind_of(position: Position, move: int) -> int:
    source, target = source_of(move), target_of(move)
    if source >= FOUNDATION:
        return BACK if source == FOUNDATION else DEALING
    if target >= COLUMNS:
        return TO_RESERVE if target == RESERVE else UP
    if detail_of(move) == position.runs[source]:
        return RUN_ONTO_CARD if position.runs[target] else RUN_INTO_SPACE
    return PART_ONTO_CARD if position.runs[target] else PART_INTO_SPACE


@kernel
def describe_row(rules: CompiledRules, position: Position, move: int, scratch: Records, out: Floats) -> None:
    out[0], out[1], out[2] = (
        kind_of(position, move) == UP,
        move == DEAL,
        rank(leading_card(position, move)) / KING,
    )


@kernel
def describe_context(rules: CompiledRules, position: Position, since: int, out: Floats) -> None:
    out[0] = position.stock_size / 48
