"""The context of the `"menu"` observation: the features of the whole position."""

import numpy as np

from ..engine.compiled_rules import CompiledRules
from ..engine.compiler import Records, kernel, member
from ..engine.moves import COLUMNS
from ..engine.position import POSITION, Position
from .arrays import Floats
from .context import Context
from .declarations import FeatureGroup, feature, indices_of, names_of, scales_of
from .measures import (
    MEASURE_COUNT,
    MEASURE_SCALES,
    MEASURES,
    ColumnCache,
    Measures,
    measure,
    new_column_cache,
)

_MAX_SINCE_DEAL = 100


class MenuContext(FeatureGroup):
    cards_up: float = Measures.cards_up
    breaks: float = Measures.breaks
    break_ranks: float = Measures.break_ranks
    over_lower: float = Measures.over_lower
    over_own_suit: float = Measures.over_own_suit
    burial: float = Measures.burial
    ready_nearness: float = Measures.ready_nearness
    empty_columns: float = Measures.empty_columns
    shallowness: float = Measures.shallowness
    bottom_ranks: float = Measures.bottom_ranks
    reserve: float = Measures.reserve
    moves_up: float = Measures.moves_up
    moves_forward: float = Measures.moves_forward
    stock: float = Context.stock
    no_rows_left: float = Context.no_rows_left
    one_row_left: float = Context.one_row_left
    since_deal: float = feature(
        f"The number of positions since the last row was dealt, at most {_MAX_SINCE_DEAL}. It is 0 under "
        "`allow_repeats`, which keeps no history.",
        scale=50,
    )


_SCALE = scales_of(MenuContext)
_COLUMN = indices_of(MenuContext)
_MEASURE_OF_COLUMN = np.array([MEASURES.index(name) for name in names_of(MenuContext) if name in MEASURES])


class MenuScratch:
    """Scratch buffers for the menu's features."""

    after: Records = member(POSITION, 1)
    cache: ColumnCache = member(new_column_cache(0).dtype, 1)
    measures: Floats = member(np.float32, MEASURE_COUNT)  # `describe_context` leaves these for the rows.
    measures_after: Floats = member(np.float32, MEASURE_COUNT)


@kernel
def describe_context(
    rules: CompiledRules, position: Position, since_deal: int, scratch: MenuScratch, out: Floats
) -> None:
    measure(rules, position, scratch.cache, scratch.measures)
    for column, index in enumerate(_MEASURE_OF_COLUMN):
        out[column] = scratch.measures[index] / MEASURE_SCALES[index]
    out[_COLUMN.stock] = position.stock_size / _SCALE.stock
    out[_COLUMN.no_rows_left] = position.stock_size == 0
    out[_COLUMN.one_row_left] = position.stock_size == COLUMNS
    out[_COLUMN.since_deal] = min(since_deal, _MAX_SINCE_DEAL) / _SCALE.since_deal
