"""The row of features of a move, which the move-scoring policy scores."""

import numpy as np

from ..engine.compiled_rules import CompiledRules
from ..engine.compiler import Records, inline
from ..engine.keys import position_key
from ..engine.moves import DEAL, FOUNDATION, detail_of, source_of, target_of
from ..engine.position import Position
from .actions import ActionFeatures, describe_action
from .arrays import Floats, clear
from .context import Context
from .declarations import FeatureGroup, copy_group, group
from .measures import ColumnCache, Measures, measure
from .moves import position_after
from .obstacles import measure_obstacles
from .piles import PileFeatures, describe_pile
from .quiescence import play_until_quiet
from .summary import MAX_CHANGE, QuietFeatures, Summary, clip_change
from .top_cards import TopCardFeatures, describe_top_card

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
