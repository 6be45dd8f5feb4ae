"""The order of the moves on the menu, and the features of a move in the `"menu"` observation."""

from typing import Any

import numpy as np

from ..engine.cards import KING, PACK_SIZE, rank
from ..engine.compiler import Records, inline, kernel, member
from ..engine.compiler.intrinsics import unsigned
from ..engine.legality import movable, ready_cards
from ..engine.moves import COLUMNS, DEAL, FOUNDATION, RESERVE, detail_of, source_of, target_of
from ..engine.position import POSITION, Position, card_at, height
from ..engine.rules import CompiledRules
from . import queries
from .declarations import FeatureGroup, Floats, feature, scales_of
from .measures import MEASURE, MEASURE_COUNT, ColumnCache, burial_weight, column_cache, measure_moves
from .piles import MAX_LOOSE, loose_cards
from .queries import contains, key_of, lower_in_rank, lower_in_suit, nearness_if

# The kinds of move, in the order of the menu.
TO_FOUNDATION = 0
RUN_ONTO_CARD = 1
DEAL_ROW = 2
RUN_INTO_EMPTY = 3
TO_RESERVE = 4
PART_ONTO_CARD = 5
PART_INTO_EMPTY = 6
FROM_FOUNDATION = 7


@inline
def kind_of(rules: CompiledRules, position: Position, move: int) -> int:
    source, target = source_of(move), target_of(move)
    if source >= FOUNDATION:
        return FROM_FOUNDATION if source == FOUNDATION else DEAL_ROW
    if target >= COLUMNS:
        return TO_RESERVE if target == RESERVE else TO_FOUNDATION
    if position.runs[target]:
        return RUN_ONTO_CARD if detail_of(move) == position.runs[source] else PART_ONTO_CARD
    # Where only single cards move, a run travels through empty columns, so each card counts as a whole run.
    return RUN_INTO_EMPTY if detail_of(move) == movable(rules, position, source) else PART_INTO_EMPTY


_MAX_TOP_RUN = 8


class MenuRow(FeatureGroup):
    """The source is the pile that the move leaves, and the target is the column that it goes to."""

    to_foundation: float = feature("Whether the move goes to a foundation.")
    deal: float = feature(
        "Whether the move deals a row from the stock. If it does, its other features are 0."
    )
    into_empty: float = feature("Whether the move goes into an empty column.")
    to_reserve: float = feature("Whether the move goes to the reserve.")
    from_foundation: float = feature("Whether the move comes from a foundation.")
    splits_run: float = feature("Whether a part of the run stays behind.")
    empties: float = feature("Whether the move empties a column.")
    uncovers_movable: float = feature(
        "Whether the source's new top run could move onto a card, either at once or one card at a time "
        "through the reserve and the empty columns."
    )
    # The features above are flags.
    settles: float = feature("The change in the number of settled cards: −1, 0 or 1.")
    rank: float = feature("The rank of the leading card.", scale=KING)
    source_top_run: float = feature(
        f"The number of cards in the source's new top run, at most {_MAX_TOP_RUN}.", scale=4
    )
    source_loose: float = feature(
        f"The number of `loose` cards of the source after the move, at most {MAX_LOOSE}.", scale=3
    )
    target_runs: float = feature("The number of runs of the target before the move.", scale=5)
    over_lower_change: float = feature(
        "The change in the number of moved cards that lie above a card of lower rank.", scale=3
    )
    over_own_suit_change: float = feature(
        "The change in the number of moved cards that lie above a lower card of the same suit.", scale=2
    )
    burial_change: float = feature(
        "Minus the sum of (14 − rank) over the cards that stay in the source, or 0 if the move splits a run.",
        scale=PACK_SIZE,
    )
    ready_near_change: float = feature(
        "The summed nearness of the ready cards that the move uncovers, minus that of those that it covers."
    )
    bottom_rank_change: float = feature(
        "The rank of the leading card if the move fills an empty column, minus that rank if it empties one.",
        scale=KING,
    )
    new_moves_up: float = feature("The change in `moves_up`, not counting the move itself.", scale=2)
    new_moves_forward: float = feature(
        "The change in `moves_forward`, not counting the move itself.", scale=2
    )


_SCALE = scales_of(MenuRow)


class MenuScratch:
    """Scratch buffers for the menu's features."""

    after: Records = member(POSITION, 1)
    cache: ColumnCache = member(column_cache(0).dtype, 1)
    measures: Floats = member(np.float32, MEASURE_COUNT)  # `describe_menu_context` leaves these for the rows.
    measures_after: Floats = member(np.float32, MEASURE_COUNT)


@kernel
def describe_row(
    rules: CompiledRules, position: Position, move: int, scratch: MenuScratch, row: MenuRow
) -> None:
    """Write the features of a move into a row of zeros. Call `describe_menu_context` first."""
    if move == DEAL:
        row.deal = 1
        return
    source, target = source_of(move), target_of(move)
    kind = kind_of(rules, position, move)
    count = queries.cards_moved(move)
    leading_rank = rank(queries.leading_card(position, move))
    after = queries.position_after(rules, position, move, scratch.after)
    ready = ready_cards(after)

    row.to_foundation = kind == TO_FOUNDATION
    row.into_empty = target < COLUMNS and position.runs[target] == 0
    row.to_reserve = kind == TO_RESERVE
    row.from_foundation = kind == FROM_FOUNDATION
    row.splits_run = kind != FROM_FOUNDATION and count < position.runs[source]
    row.empties = source < COLUMNS and count == height(position, source)
    row.settles = queries.settled_by_move(position, move)
    row.rank = leading_rank / _SCALE.rank
    row.bottom_rank_change = (row.into_empty - row.empties) * leading_rank / _SCALE.bottom_rank_change

    if kind != FROM_FOUNDATION:
        _, uncovered, burial, ready_near = _scan_pile(rules, after, source, ready)
        over_lower, over_own_suit = _count_over_lower(position, source, count, uncovered)
        row.uncovers_movable = _top_run_can_move(rules, after, source)
        row.source_top_run = min(after.runs[source], _MAX_TOP_RUN) / _SCALE.source_top_run
        row.source_loose = min(loose_cards(rules, after, source), MAX_LOOSE) / _SCALE.source_loose
        row.over_lower_change -= over_lower / _SCALE.over_lower_change
        row.over_own_suit_change -= over_own_suit / _SCALE.over_own_suit_change
        row.burial_change -= 0 if row.splits_run else burial / _SCALE.burial_change
        row.ready_near_change += ready_near

    if target < COLUMNS:
        runs, covered, _, ready_near = _scan_pile(rules, position, target, ready)
        over_lower, over_own_suit = _count_over_lower(after, target, count, covered)
        row.target_runs = runs / _SCALE.target_runs
        row.over_lower_change += over_lower / _SCALE.over_lower_change
        row.over_own_suit_change += over_own_suit / _SCALE.over_own_suit_change
        row.ready_near_change -= ready_near

    measure_moves(rules, after, ready, scratch.measures_after)
    other_moves_up = scratch.measures[MEASURE.moves_up] - int(kind == TO_FOUNDATION)
    other_moves_forward = scratch.measures[MEASURE.moves_forward] - int(kind == RUN_ONTO_CARD)
    new_moves_up = scratch.measures_after[MEASURE.moves_up] - other_moves_up
    new_moves_forward = scratch.measures_after[MEASURE.moves_forward] - other_moves_forward
    row.new_moves_up = new_moves_up / _SCALE.new_moves_up
    row.new_moves_forward = new_moves_forward / _SCALE.new_moves_forward


@inline
def _scan_pile(rules: CompiledRules, position: Position, pile: int, ready: int) -> tuple[int, int, int, Any]:
    """A pile's number of runs, set of cards, summed burial weight, and summed nearness of `ready` cards."""
    end = position.starts[pile + 1]
    runs = cards = burial = key_beneath = 0
    ready_near = np.float32(0)
    for index in range(position.starts[pile], end):
        card = position.cards[unsigned(index)]
        if key_of(rules, card) + 1 != key_beneath:
            runs += 1
        cards |= 1 << card
        burial += burial_weight(card)
        ready_near += nearness_if(contains(ready, card), end - 1 - index)
        key_beneath = key_of(rules, card)
    return runs, cards, burial, ready_near


@inline
def _count_over_lower(position: Position, pile: int, count: int, cards_beneath: int) -> tuple[int, int]:
    """How many of a pile's top `count` cards outrank one of `cards_beneath`: of any suit, and their own."""
    over_lower = over_own_suit = 0
    for depth in range(count):
        card = card_at(position, pile, depth)
        if cards_beneath & lower_in_rank(card):
            over_lower += 1
        if cards_beneath & lower_in_suit(card):
            over_own_suit += 1
    return over_lower, over_own_suit


@inline
def _top_run_can_move(rules: CompiledRules, position: Position, pile: int) -> bool:
    """Whether a pile's whole top run could move onto a card, at once or one card at a time."""
    has_target = queries.top_run_targets(position, pile) != 0
    return bool(0 < position.runs[pile] <= queries.longest_movable(rules, position) and has_target)
