"""The numbers of the `"menu"` observation: a row for each move, and then the position's context.

They are part of the `Menu-v0` ids, and never change. docs/features.md says what each name means.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..engine.cards import KING, NO_CARD, PACK_SIZE, card_of, rank
from ..engine.checks import InputError
from ..engine.compiled_rules import CompiledRules
from ..engine.compiler import Records, dtype_of, inline, kernel, member
from ..engine.compiler.intrinsics import unsigned
from ..engine.legality import build_key, columns_taking, movable, ready_cards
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
    lower_in_suit,
    measure,
    measure_moves,
    nearness,
    new_column_cache,
)
from .quiescence import longest_movable
from .settled import settled_by_move

MENU_SIZE = 8
MAX_MENU_SIZE = 128
ROW_SCALE, CONTEXT_SCALE = np.float32(2), np.float32(3)
"""What the numbers are multiplied by. A stock MLP learns faster from these sizes than from about 1."""
LIMIT = np.float32(10)
"""Every number is then clipped to this, either side of 0."""

# The kinds of move, in the menu's order.
UP, RUN_ONTO_CARD, DEALING, RUN_INTO_SPACE, TO_RESERVE, PART_ONTO_CARD, PART_INTO_SPACE, BACK = range(8)


class Row:
    to_foundation: float = member(np.float32)
    deal: float = member(np.float32)
    into_empty: float = member(np.float32)
    to_reserve: float = member(np.float32)
    from_foundation: float = member(np.float32)
    splits_run: float = member(np.float32)
    empties: float = member(np.float32)
    uncovers_movable: float = member(np.float32)
    settles: float = member(np.float32)
    rank: float = member(np.float32)
    source_top_run: float = member(np.float32)
    source_loose: float = member(np.float32)
    target_runs: float = member(np.float32)
    over_lower_change: float = member(np.float32)
    over_own_suit_change: float = member(np.float32)
    burial_change: float = member(np.float32)
    ready_near_change: float = member(np.float32)
    bottom_rank_change: float = member(np.float32)
    new_moves_up: float = member(np.float32)
    new_moves_forward: float = member(np.float32)


ROW = dtype_of(Row)
ROW_NAMES = tuple(Row.__annotations__)
ROW_FLAGS = ROW_NAMES.index("settles")
"""How many of a row's first numbers are flags."""

# fmt: off
_MEASURED = (
    "cards_up", "breaks", "break_ranks", "over_lower", "over_own_suit", "burial", "ready_nearness",
    "empty_columns", "shallowness", "bottom_ranks", "reserve", "moves_up", "moves_forward",
)
# fmt: on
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
def kind_of(rules: CompiledRules, position: Position, move: int) -> int:
    source, target = source_of(move), target_of(move)
    if source >= FOUNDATION:
        return BACK if source == FOUNDATION else DEALING
    if target >= COLUMNS:
        return TO_RESERVE if target == RESERVE else UP
    if position.runs[target]:
        return RUN_ONTO_CARD if detail_of(move) == position.runs[source] else PART_ONTO_CARD
    # Where only single cards move, this is how a run is carried over, so each counts as a whole.
    return RUN_INTO_SPACE if detail_of(move) == movable(rules, position, source) else PART_INTO_SPACE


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
def _blocking(position: Position, pile: int, count: int, beneath: int) -> tuple[int, int]:
    """How many of a pile's top `count` cards outrank a card in the set `beneath`, and one of their suit."""
    over_lower = over_own_suit = 0
    for depth in range(count):
        card = card_at(position, pile, depth)
        over_lower += beneath & (1 << card_of(rank(card), 0)) - 1 != 0
        over_own_suit += beneath & lower_in_suit(card) != 0
    return over_lower, over_own_suit


@inline
def _top_run_can_go(rules: CompiledRules, position: Position, pile: int) -> bool:
    """Whether a card takes a pile's top run, and it moves whole or the free places can carry it over."""
    run = position.runs[pile]
    has_parent = columns_taking(position, position.top_keys[pile] + run - 1, 1) != 0
    return bool(0 < run <= longest_movable(rules, position) and has_parent)


@kernel
def describe_row(rules: CompiledRules, position: Position, move: int, scratch: MenuScratch, row: Row) -> None:
    """Write a move's numbers over zeros, after `describe_context`."""
    if move == DEAL:
        row.deal = 1
        return
    kind, source, target = kind_of(rules, position, move), source_of(move), target_of(move)
    count = 1 if kind == BACK else detail_of(move)
    after = afterstate(rules, position, move, scratch.after)
    ready = ready_cards(after)
    row.to_foundation, row.to_reserve, row.from_foundation = kind == UP, kind == TO_RESERVE, kind == BACK
    row.into_empty = target < COLUMNS and position.runs[target] == 0
    row.empties = source < COLUMNS and count == height(position, source)
    row.splits_run = kind != BACK and count < position.runs[source]
    row.settles, row.rank = settled_by_move(position, move), rank(leading_card(position, move)) / KING
    row.bottom_rank_change = (row.into_empty - row.empties) * row.rank
    if kind != BACK:  # what it uncovers
        _, cards, burial, near = _survey(rules, after, source, ready)
        over_lower, over_own_suit = _blocking(position, source, count, cards)
        row.uncovers_movable, row.source_top_run = (
            _top_run_can_go(rules, after, source),
            min(after.runs[source], 8) / 4,
        )
        row.source_loose = min(loose_cards(rules, after, source), 6) / 3
        row.over_lower_change -= over_lower / 3
        row.over_own_suit_change -= over_own_suit / 2
        row.burial_change -= 0 if row.splits_run else burial / PACK_SIZE
        row.ready_near_change += near
    if target < COLUMNS:  # what it covers
        runs, cards, _, near = _survey(rules, position, target, ready)
        over_lower, over_own_suit = _blocking(after, target, count, cards)
        row.target_runs = runs / 5
        row.over_lower_change += over_lower / 3
        row.over_own_suit_change += over_own_suit / 2
        row.ready_near_change -= near
    now, then = scratch.measures, scratch.measures_after
    measure_moves(rules, after, ready, then)
    row.new_moves_up = (then[MOVES_UP] - now[MOVES_UP] + (kind == UP)) / 2
    row.new_moves_forward = (then[MOVES_FORWARD] - now[MOVES_FORWARD] + (kind == RUN_ONTO_CARD)) / 2
