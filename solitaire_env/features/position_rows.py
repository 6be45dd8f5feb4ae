"""The row of features of a position, which the critic of the move-scoring policy reads."""

from ..engine.cards import ACE, KING, rank
from ..engine.compiled_rules import CompiledRules
from ..engine.compiler import Records, inline
from ..engine.compiler.intrinsics import unsigned
from ..engine.moves import COLUMNS, PILES, RESERVE
from ..engine.position import Position, card_at, height
from .arrays import Floats, clear
from .context import Context
from .declarations import FeatureGroup, copy_group, feature, group, repeated, scales_of
from .key_table import key_of
from .piles import PileFeatures
from .summary import QuietFeatures, Summary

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
