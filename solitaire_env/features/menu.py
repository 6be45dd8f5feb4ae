"""The numbers of the `"menu"` observation: a row for each move, and then the position's context.

They are part of the `Menu-v0` ids, and never change. docs/features.md says what each name means.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..engine.cards import KING, NO_CARD, PACK_SIZE, rank
from ..engine.checks import InputError
from ..engine.compiled_rules import CompiledRules
from ..engine.compiler import Records, inline, kernel, member
from ..engine.compiler.intrinsics import unsigned
from ..engine.legality import build_key, ready_cards
from ..engine.moves import COLUMNS, DEAL, FOUNDATION, RESERVE, detail_of, source_of, target_of
from ..engine.position import POSITION, Position, card_at, height
from .candidates import afterstate
from .dense import MEASURE_SIZES, loose_cards
from .measures import (
    MEASURE_COUNT,
    MEASURES,
    MOVES_FORWARD,
    MOVES_UP,
    ColumnCache,
    Floats,
    _measure_moves,
    lower_in_suit,
    measure,
    nearness,
    new_column_cache,
)
from .settled import settled_by_move

MENU_SIZE = 6
MAX_MENU_SIZE = 128
LIMIT = np.float32(4)
"""Every number is clipped to this, either side of 0."""

# The kinds of move, in the menu's order.
UP, RUN_ONTO_CARD, DEALING, RUN_INTO_SPACE, TO_RESERVE, PART_ONTO_CARD, PART_INTO_SPACE, BACK = range(8)

# fmt: off
ROW_NAMES = (
    "to_foundation", "deal", "into_empty", "to_reserve", "from_foundation", "splits_run", "empties",
    "settles", "rank", "source_loose", "target_runs",
    "over_own_suit_change", "burial_change", "ready_near_change", "new_moves_up", "new_moves_forward",
)
_MEASURED = (
    "cards_up", "breaks", "break_ranks", "over_lower", "over_own_suit", "burial", "ready_nearness",
    "empty_columns", "shallowness", "bottom_ranks", "reserve", "moves_up", "moves_forward",
)
# fmt: on
ROW_FLAGS = 7
"""How many of a row's first numbers are 0 or 1."""
CONTEXT_NAMES = (*_MEASURED, "stock", "no_rows_left", "one_row_left", "since_deal")
_PLACES = np.array([MEASURES.index(name) for name in _MEASURED])


class MenuScratch:
    """Room to work in."""

    after: Records = member(POSITION, 1)
    cache: ColumnCache = member(new_column_cache(0).dtype, 1)
    measures: Floats = member(
        np.float32, MEASURE_COUNT
    )  # of the position, kept from the context for the rows
    measures_after: Floats = member(np.float32, MEASURE_COUNT)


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
def describe_context(
    rules: CompiledRules, position: Position, since_deal: int, scratch: MenuScratch, out: Floats
) -> None:
    measure(rules, position, scratch.cache, scratch.measures)
    for index, place in enumerate(_PLACES):
        out[index] = scratch.measures[place] / MEASURE_SIZES[place]
    stock, rest = position.stock_size, out[len(_PLACES) :]
    rest[0], rest[1], rest[2], rest[3] = stock / 48, stock == 0, stock == COLUMNS, min(since_deal, 100) / 50


@inline
def _survey(rules: CompiledRules, position: Position, pile: int, ready: int) -> tuple[int, int, int, Any]:
    """A pile's runs, its cards as a set, what it costs to bury them, and how near its `ready` cards lie."""
    runs = cards = burial = parent_key = 0
    near, end = np.float32(0), position.starts[pile + 1]
    for index in range(position.starts[pile], end):
        card = position.cards[unsigned(index)]
        runs += build_key(rules, card) + 1 != parent_key
        parent_key, cards, burial = build_key(rules, card), cards | 1 << card, burial + KING + 1 - rank(card)
        near += np.float32(ready >> card & 1) * nearness(end - 1 - index)
    return runs, cards, burial, near


@inline
def _over_own_suit(position: Position, pile: int, count: int, beneath: int) -> int:
    """How many of a pile's top `count` cards have a lower card of their suit in the set `beneath`."""
    blocking = 0
    for depth in range(count):
        blocking += beneath & lower_in_suit(card_at(position, pile, depth)) != 0
    return blocking


@kernel
def describe_row(
    rules: CompiledRules, position: Position, move: int, scratch: MenuScratch, out: Floats
) -> None:
    """Write a move's numbers over zeros, after `describe_context`."""
    if move == DEAL:
        out[1] = 1
        return
    kind, source, target = kind_of(position, move), source_of(move), target_of(move)
    count = 1 if kind == BACK else detail_of(move)
    splits_run = kind != BACK and count < position.runs[source]
    after = afterstate(rules, position, move, scratch.after)
    ready = ready_cards(after)
    out[0], out[2] = kind == UP, target < COLUMNS and position.runs[target] == 0
    out[3], out[4], out[5] = kind == TO_RESERVE, kind == BACK, splits_run
    out[6] = source < COLUMNS and count == height(position, source)
    out[7], out[8] = settled_by_move(position, move), rank(leading_card(position, move)) / KING
    if kind != BACK:  # what it uncovers
        _, cards, burial, near = _survey(rules, after, source, ready)
        out[9] = min(loose_cards(rules, after, source), 6) / 3
        out[11] -= _over_own_suit(position, source, count, cards) / 2
        out[12] -= 0 if splits_run else burial / PACK_SIZE
        out[13] += near
    if target < COLUMNS:  # what it covers
        runs, cards, _, near = _survey(rules, position, target, ready)
        out[10] = runs / 5
        out[11] += _over_own_suit(after, target, count, cards) / 2
        out[13] -= near
    now, then = scratch.measures, scratch.measures_after
    _measure_moves(rules, after, ready, then)
    out[14] = (then[MOVES_UP] - now[MOVES_UP] + (kind == UP)) / 2
    out[15] = (then[MOVES_FORWARD] - now[MOVES_FORWARD] + (kind == RUN_ONTO_CARD)) / 2
