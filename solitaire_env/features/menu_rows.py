"""The features of a move in the `"menu"` observation."""

from typing import Any

import numpy as np

from ..engine.cards import KING, PACK_SIZE, rank
from ..engine.compiler import inline
from ..engine.compiler.intrinsics import copy_record, local_record
from ..engine.legality import ready_cards
from ..engine.moves import COLUMNS, DEAL, source_of, target_of
from ..engine.play import move_cards
from ..engine.position import POSITION, Position, Small, card_at, height
from ..engine.rules import CompiledRules
from . import queries
from .declarations import FeatureGroup, feature, record_of, scales_of
from .measures import Measures, measure_moves, piles_of_one_run
from .move_kinds import FROM_FOUNDATION, RUN_ONTO_CARD, TO_FOUNDATION, TO_RESERVE, move_kind
from .piles import MAX_LOOSE, loose_cards
from .queries import (
    contains,
    key_of,
    lower_in_rank,
    lower_in_suit,
    nearness_if,
)
from .settled import settled_by_move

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


_MEASURES = record_of(Measures)


@inline
def describe_row(rules: CompiledRules, position: Position, move: int, before: Measures, row: MenuRow) -> None:
    """Write the features of a move into a row of zeros. `before` are the position's unscaled measures."""
    if move == DEAL:
        row.deal = 1
        return
    source, target = source_of(move), target_of(move)
    kind = move_kind(rules, position, move)
    count = queries.cards_moved(move)
    leading_rank = rank(queries.leading_card(position, move))
    after = local_record(POSITION)
    copy_record(position, after)
    move_cards(rules, after, move)
    ready = ready_cards(after)

    row.to_foundation = kind == TO_FOUNDATION
    row.into_empty = target < COLUMNS and position.runs[target] == 0
    row.to_reserve = kind == TO_RESERVE
    row.from_foundation = kind == FROM_FOUNDATION
    row.splits_run = kind != FROM_FOUNDATION and count < position.runs[source]
    row.empties = source < COLUMNS and count == height(position, source)
    row.settles = settled_by_move(position, move)
    row.rank = leading_rank / _SCALE.rank
    row.bottom_rank_change = (row.into_empty - row.empties) * leading_rank / _SCALE.bottom_rank_change

    if kind != FROM_FOUNDATION:
        end = position.starts[source + 1]
        remaining = position.cards[position.starts[source] : end - count]
        _, uncovered, weight, ready_near = _scan_pile(rules, remaining, ready)
        over_lower, over_own_suit = _count_over_lower(position, source, count, uncovered)
        loose = loose_cards(rules, after, source, remaining, ready)
        row.uncovers_movable = _top_run_can_move(rules, after, source)
        row.source_top_run = min(after.runs[source], _MAX_TOP_RUN) / _SCALE.source_top_run
        row.source_loose = min(loose, MAX_LOOSE) / _SCALE.source_loose
        row.over_lower_change -= over_lower / _SCALE.over_lower_change
        row.over_own_suit_change -= over_own_suit / _SCALE.over_own_suit_change
        if not row.splits_run:
            row.burial_change -= weight / _SCALE.burial_change
        row.ready_near_change += ready_near

    if target < COLUMNS:
        column = position.cards[position.starts[target] : position.starts[target + 1]]
        runs, covered, _, ready_near = _scan_pile(rules, column, ready)
        over_lower, over_own_suit = _count_over_lower(after, target, count, covered)
        row.target_runs = runs / _SCALE.target_runs
        row.over_lower_change += over_lower / _SCALE.over_lower_change
        row.over_own_suit_change += over_own_suit / _SCALE.over_own_suit_change
        row.ready_near_change -= ready_near

    measures_after = local_record(_MEASURES)
    measure_moves(rules, after, ready, piles_of_one_run(after), measures_after.values)
    other_moves_up = before.moves_up - int(kind == TO_FOUNDATION)
    other_moves_forward = before.moves_forward - int(kind == RUN_ONTO_CARD)
    row.new_moves_up = (measures_after.moves_up - other_moves_up) / _SCALE.new_moves_up
    row.new_moves_forward = (measures_after.moves_forward - other_moves_forward) / _SCALE.new_moves_forward


@inline
def _scan_pile(rules: CompiledRules, cards: Small, ready: int) -> tuple[int, int, int, Any]:
    """A pile's number of runs, set of cards, sum of (14 − rank), and summed nearness of `ready` cards."""
    runs = members = weight = key_beneath = 0
    ready_near = np.float32(0)
    for level in range(len(cards)):
        card = cards[level]
        runs += key_of(rules, card) + 1 != key_beneath
        members |= 1 << card
        weight += KING + 1 - rank(card)
        ready_near += nearness_if(contains(ready, card), len(cards) - 1 - level)
        key_beneath = key_of(rules, card)
    return runs, members, weight, ready_near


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
