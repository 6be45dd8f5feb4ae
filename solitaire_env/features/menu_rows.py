"""The features of a move in the `"menu"` observation."""

from ..engine.cards import KING, PACK_SIZE, rank
from ..engine.compiler import Records, dtype_of, inline, member
from ..engine.compiler.intrinsics import copy_record, count_bits, local_record
from ..engine.moves import COLUMNS, DEAL, source_of, target_of
from ..engine.position import Position, height
from ..engine.rules import CompiledRules
from . import queries
from .declarations import FeatureGroup, feature, record_of, scales_of
from .measures import Measures, measure_moves, piles_of_one_run
from .move_kinds import FROM_FOUNDATION, RUN_ONTO_CARD, TO_FOUNDATION, TO_RESERVE, move_kind
from .piles import MAX_LOOSE, loose_cards
from .runs import TOP_RUNS, Runs, TopRuns, moving_cards, try_move
from .settled import settled_by_move
from .stacks import STACK, STACKS, stack_of, summed_nearness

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


class MenuSummary:
    """What `describe_menu_context` computes for a position, and the rows of its moves then use."""

    runs: Runs = member(dtype_of(Runs))
    stacks: Records = STACKS
    tops: TopRuns = member(TOP_RUNS)
    measures: Measures = member(record_of(Measures))


MENU_SUMMARY = dtype_of(MenuSummary)
_MEASURES = record_of(Measures)


@inline
def describe_row(
    rules: CompiledRules, position: Position, move: int, summary: MenuSummary, row: MenuRow
) -> None:
    """Write the features of a move into a row of zeros."""
    if move == DEAL:
        row.deal = 1
        return
    source, target = source_of(move), target_of(move)
    kind = move_kind(rules, position, move)
    count = queries.cards_moved(move)
    leading_rank = rank(queries.leading_card(position, move))
    runs, stacks, before = summary.runs, summary.stacks, summary.tops
    moved = moving_cards(before, move)
    after = local_record(TOP_RUNS)
    copy_record(before, after)
    try_move(rules, runs, after, move)
    ready = after.ready

    row.to_foundation = kind == TO_FOUNDATION
    row.into_empty = target < COLUMNS and position.runs[target] == 0
    row.to_reserve = kind == TO_RESERVE
    row.from_foundation = kind == FROM_FOUNDATION
    row.splits_run = kind != FROM_FOUNDATION and count < position.runs[source]
    row.empties = source < COLUMNS and count == height(position, source)
    row.settles = settled_by_move(position, move)
    row.rank = leading_rank / _SCALE.rank
    row.bottom_rank_change = (row.into_empty - row.empties) * leading_rank / _SCALE.bottom_rank_change

    stack = local_record(STACK)
    if kind != FROM_FOUNDATION:
        stack_of(stacks, after, source, stack)
        remaining = position.cards[position.starts[source] : position.starts[source + 1] - count]
        loose = loose_cards(rules, after, source, remaining)
        row.uncovers_movable = _top_run_can_move(rules, after, source)
        row.source_top_run = min(after.runs[source], _MAX_TOP_RUN) / _SCALE.source_top_run
        row.source_loose = min(loose, MAX_LOOSE) / _SCALE.source_loose
        row.over_lower_change -= count_bits(moved & stack.above_lowest_rank) / _SCALE.over_lower_change
        row.over_own_suit_change -= count_bits(moved & stack.above_in_suit) / _SCALE.over_own_suit_change
        if not row.splits_run:
            row.burial_change -= stack.weight / _SCALE.burial_change
        row.ready_near_change += summed_nearness(runs, stacks, after, source, ready)

    if target < COLUMNS:
        stack_of(stacks, before, target, stack)
        row.target_runs = stack.runs / _SCALE.target_runs
        row.over_lower_change += count_bits(moved & stack.above_lowest_rank) / _SCALE.over_lower_change
        row.over_own_suit_change += count_bits(moved & stack.above_in_suit) / _SCALE.over_own_suit_change
        row.ready_near_change -= summed_nearness(runs, stacks, before, target, ready)

    measures_after = local_record(_MEASURES)
    measure_moves(rules, after, ready, piles_of_one_run(after), measures_after.values)
    other_moves_up = summary.measures.moves_up - int(kind == TO_FOUNDATION)
    other_moves_forward = summary.measures.moves_forward - int(kind == RUN_ONTO_CARD)
    row.new_moves_up = (measures_after.moves_up - other_moves_up) / _SCALE.new_moves_up
    row.new_moves_forward = (measures_after.moves_forward - other_moves_forward) / _SCALE.new_moves_forward


@inline
def _top_run_can_move(rules: CompiledRules, position: TopRuns, pile: int) -> bool:
    """Whether a pile's whole top run could move onto a card, at once or one card at a time."""
    has_target = queries.top_run_targets(position, pile) != 0
    return bool(0 < position.runs[pile] <= queries.longest_movable(rules, position) and has_target)
