"""The row of features of a move, which the policy scores, and that of a position, which the critic reads."""

import numpy as np

from ..engine.cards import ACE, KING, rank
from ..engine.compiler import Records, inline
from ..engine.compiler.intrinsics import clear_record, copy_record, local_record, unsigned
from ..engine.legality import NO_KEY
from ..engine.moves import COLUMNS, DEAL, FOUNDATION, PILES, RESERVE, detail_of, source_of, target_of
from ..engine.position import Position, height
from ..engine.rules import CompiledRules
from .context import Context
from .declarations import FeatureGroup, Floats, feature, group, repeated, scales_of
from .measures import MAX_CHANGE, Measures, clip_change, measure_reached
from .piles import PileFeatures, describe_pile
from .queries import key_of
from .quiet import QuietFeatures, measure_quiet, play_until_quiet
from .relatives import ActionFeatures, TopCardFeatures, describe_action, describe_top_card
from .runs import TOP_RUNS, leader, try_move
from .stacks import unordered_key
from .summary import Summary

_CHANGE_SCALE = 2


class MoveRow(FeatureGroup):
    """A group that does not apply is all 0, such as `target` for a move to a foundation."""

    move: ActionFeatures = group(ActionFeatures, "The move itself and its leading card.")
    source: PileFeatures = group(PileFeatures, "The pile that the move leaves, after the move.")
    target: PileFeatures = group(PileFeatures, "The pile that the move goes to, before the move.")
    change: Measures = group(
        Measures,
        f"Each measure after the move minus that before it, clipped to ±{MAX_CHANGE}.",
        scale=_CHANGE_SCALE,
    )
    context: Context = group(Context, "The position before the move.")
    # The basic feature set ends here.
    moved_top: TopCardFeatures = group(TopCardFeatures, "The top card of the cards that move.")
    uncovered: TopCardFeatures = group(TopCardFeatures, "The card that the move uncovers.")
    covered: TopCardFeatures = group(TopCardFeatures, "The card that the move covers.")
    quiet_change: QuietFeatures = group(
        QuietFeatures,
        "Each measure, each obstacle and `moves_played` of the quiet position after the move, minus that of "
        f"the quiet position before the move, clipped to ±{MAX_CHANGE}.",
        scale=_CHANGE_SCALE,
    )
    quiet: QuietFeatures = group(QuietFeatures, "The quiet position before the move.")


@inline
def describe_move(
    rules: CompiledRules,
    position: Position,
    move: int,
    extended: bool,
    summary: Summary,
    row: MoveRow,
) -> None:
    """Write the row of a move, given the `summary` of the position."""
    clear_record(row)
    copy_record(summary.context, row.context)
    if extended:
        copy_record(summary.quiet, row.quiet)
    if move == DEAL:
        row.move.deal = 1
        return
    source, target = source_of(move), target_of(move)
    runs, stacks = summary.runs, summary.stacks
    after = local_record(TOP_RUNS)
    copy_record(summary.tops, after)
    try_move(rules, runs, after, move)
    describe_action(rules, position, summary.tops.ready, summary.relatives, move, row.move)
    if source != FOUNDATION:
        remaining = position.cards[position.starts[source] : position.starts[source + 1] - detail_of(move)]
        describe_pile(rules, runs, stacks, after, source, remaining, row.source)
    if target != FOUNDATION:
        copy_record(summary.piles[target], row.target)
    measure_reached(rules, runs, stacks, after, row.change.values)
    _replace_by_changes(row.change.values, summary.measures.values)
    if not extended:
        return

    relatives = summary.relatives
    moved_top = detail_of(move) if source == FOUNDATION else position.tops[source]
    describe_top_card(rules, position, relatives, moved_top, row.moved_top)
    if source != FOUNDATION:
        describe_top_card(rules, position, relatives, int(np.int64(after.tops[source])), row.uncovered)
    if target != FOUNDATION:
        describe_top_card(rules, position, relatives, int(np.int64(position.tops[target])), row.covered)

    change = row.quiet_change
    moves_played = play_until_quiet(rules, runs, after, target)
    if unordered_key(stacks, after) == summary.quiet_key:
        # The same quiet position is reached, apart from the order of its columns.
        copy_record(summary.unscaled_quiet, change)
    else:
        measure_quiet(rules, runs, stacks, after, relatives.unseen, change)
    change.moves_played = moves_played
    _replace_by_changes(change.values, summary.unscaled_quiet.values)


@inline
def _replace_by_changes(values: Floats, before: Floats) -> None:
    for index in range(len(values)):
        values[index] = clip_change(values[index] - before[index]) / np.float32(_CHANGE_SCALE)


_RANKS = range(ACE, KING + 1)


class PositionRow(FeatureGroup):
    context: Context = group(Context, "The whole position.")
    columns: Records = repeated(
        group(PileFeatures, "The columns, sorted from the shortest to the tallest."),
        [f"column{place}" for place in range(COLUMNS)],
    )
    reserve: PileFeatures = group(PileFeatures, "The reserve.")
    on_table: Floats = repeated(
        feature("The number of cards of this rank in the piles.", scale=4),
        [f"rank{number}.on_table" for number in _RANKS],
    )
    runs_above: Floats = repeated(
        feature("The sum of the covers of the cards of this rank.", scale=12),
        [f"rank{number}.runs_above" for number in _RANKS],
    )
    leading: Floats = repeated(
        feature("The number of cards of this rank that lead a run.", scale=3),
        [f"rank{number}.leading" for number in _RANKS],
    )
    # The basic feature set ends here.
    quiet: QuietFeatures = group(QuietFeatures, "The quiet position.")


_SCALE = scales_of(PositionRow)


@inline
def describe_position(rules: CompiledRules, position: Position, summary: Summary, row: PositionRow) -> None:
    """Write the row of a position, given its `summary`."""
    clear_record(row)
    copy_record(summary.context, row.context)
    for column in range(COLUMNS):
        copy_record(summary.piles[column], row.columns[_place_by_height(position, column)])
    copy_record(summary.piles[RESERVE], row.reserve)
    copy_record(summary.quiet, row.quiet)
    for pile in range(PILES):
        cover = -1
        key_above = NO_KEY
        for index in range(position.starts[pile + 1] - 1, position.starts[pile] - 1, -1):
            card = position.cards[unsigned(index)]
            cover += key_of(rules, card) != key_above + 1
            key_above = key_of(rules, card)
            # Each term is scaled before it is added. Scaling the sum would round differently.
            row.on_table[unsigned(rank(card) - ACE)] += np.float32(1 / _SCALE.on_table)
            row.runs_above[unsigned(rank(card) - ACE)] += cover / _SCALE.runs_above
    runs = summary.runs
    for run in range(1, runs.starts[PILES]):
        row.leading[unsigned(rank(leader(runs.cards[unsigned(run)])) - ACE)] += 1 / _SCALE.leading


@inline
def _place_by_height(position: Position, column: int) -> int:
    """The index of `column` after a stable sort of the columns by height."""
    place = 0
    for other in range(COLUMNS):
        if other < column:
            place += height(position, other) <= height(position, column)
        else:
            place += height(position, other) < height(position, column)
    return place
