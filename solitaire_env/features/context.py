"""The context: the scaled measures of a position, and the size of its stock."""

from ..engine.compiler import inline
from ..engine.moves import COLUMNS
from ..engine.position import Position
from .declarations import FeatureGroup, feature, group, scales_of
from .measures import MEASURE_COUNT, MEASURE_SCALES, Measures


class Context(FeatureGroup):
    """The features of the whole position, which all its moves share."""

    measures: Measures = group(Measures, "The measures of the position.", prefix="")
    stock: float = feature("The number of cards in the stock.", scale=48)
    no_rows_left: float = feature("Whether the stock is empty.")
    one_row_left: float = feature("Whether the stock holds exactly one row.")
    two_rows_left: float = feature("Whether the stock holds exactly two rows.")


_CONTEXT_SCALE = scales_of(Context)


@inline
def describe_context(position: Position, measures: Measures, out: Context) -> None:
    """Write the context of a position, given its unscaled measures."""
    for index in range(MEASURE_COUNT):
        out.measures.values[index] = measures.values[index] / MEASURE_SCALES[index]
    out.stock = position.stock_size / _CONTEXT_SCALE.stock
    out.no_rows_left = position.stock_size == 0
    out.one_row_left = position.stock_size == COLUMNS
    out.two_rows_left = position.stock_size == 2 * COLUMNS
