"""The row of features of a move, which the policy scores, and that of a position, which the critic reads."""

import numpy as np

from ..engine.cards import ACE, KING, rank
from ..engine.compiler import Records, inline
from ..engine.compiler.intrinsics import unsigned
from ..engine.moves import COLUMNS, DEAL, FOUNDATION, PILES, RESERVE, detail_of, source_of, target_of
from ..engine.position import Position, card_at, height, position_key
from ..engine.rules import CompiledRules
from .declarations import FeatureGroup, Floats, clear, copy_group, feature, group, repeated, scales_of
from .measures import ColumnCache, Context, Measures, measure
from .obstacles import measure_obstacles
from .piles import PileFeatures, describe_pile
from .queries import key_of, position_after
from .relatives import ActionFeatures, TopCardFeatures, describe_action, describe_top_card
from .summary import MAX_CHANGE, QuietFeatures, Summary, clip_change, play_until_quiet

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
    cache: ColumnCache,
    scratch: Records,
    row: MoveRow,
) -> None:
    """Write the row of a move. `summary` is that of `position`, and `scratch` holds one position."""
    clear(row.values)
    copy_group(summary.context, row.context)
    if extended:
        copy_group(summary.quiet, row.quiet)
    if move == DEAL:
        row.move.deal = 1
        return
    source, target = source_of(move), target_of(move)
    after = position_after(rules, position, move, scratch)
    describe_action(rules, position, summary.relatives, move, row.move)
    if source != FOUNDATION:
        describe_pile(rules, after, source, row.source)
    if target != FOUNDATION:
        copy_group(summary.piles[target], row.target)
    measure(rules, after, cache, row.change.values)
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
    moves_played = play_until_quiet(rules, after, target)
    if position_key(after, False) == summary.quiet_key:
        # The same quiet position is reached, apart from the order of its columns.
        copy_group(summary.unscaled_quiet, change)
    else:
        measure(rules, after, cache, change.measures.values)
        measure_obstacles(rules, after, relatives.unseen, summary.runs, change.obstacles)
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
    clear(row.values)
    copy_group(summary.context, row.context)
    for column in range(COLUMNS):
        copy_group(summary.piles[column], row.columns[_place_by_height(position, column)])
    copy_group(summary.piles[RESERVE], row.reserve)
    copy_group(summary.quiet, row.quiet)
    for pile in range(PILES):
        cover = 0
        for depth in range(height(position, pile)):
            card = card_at(position, pile, depth)
            leads_run = int(key_of(rules, card) + 1 != key_of(rules, card_at(position, pile, depth + 1)))
            index = unsigned(rank(card) - ACE)
            # Each term is scaled before it is added. Scaling the sum would round differently.
            row.on_table[index] += 1 / _SCALE.on_table
            row.runs_above[index] += cover / _SCALE.runs_above
            row.leading[index] += leads_run / _SCALE.leading
            cover += leads_run


@inline
def _place_by_height(position: Position, column: int) -> int:
    """The index of `column` after a stable sort of the columns by height."""
    place = 0
    for other in range(COLUMNS):
        if height(position, other) * COLUMNS + other < height(position, column) * COLUMNS + column:
            place += 1
    return place
