"""The layout of the `"menu"` observation: a row for each move, followed by the context of the position.

`menu_rows` declares the rows. All these features are part of the `Menu-v0` ids, and never change.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..engine.checks import InputError
from ..engine.compiler import kernel
from ..engine.moves import COLUMNS
from ..engine.position import Position
from ..engine.rules import CompiledRules
from .context import Context
from .declarations import FeatureGroup, Floats, feature, indices_of, names_of, record_of, scales_of
from .measures import MEASURE_SCALES, MEASURES, ColumnCache, Measures, measure
from .menu_rows import MenuRow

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


@kernel
def describe_menu_context(
    rules: CompiledRules,
    position: Position,
    since_deal: int,
    cache: ColumnCache,
    measures: Measures,
    out: Floats,
) -> None:
    """Write the context of a position into `out`, and its unscaled measures into `measures`."""
    measure(rules, position, cache, measures.values)
    for column, index in enumerate(_MEASURE_OF_COLUMN):
        out[column] = measures.values[index] / MEASURE_SCALES[index]
    out[_COLUMN.stock] = position.stock_size / _SCALE.stock
    out[_COLUMN.no_rows_left] = position.stock_size == 0
    out[_COLUMN.one_row_left] = position.stock_size == COLUMNS
    out[_COLUMN.since_deal] = min(since_deal, _MAX_SINCE_DEAL) / _SCALE.since_deal


MENU_SIZE = 8
MAX_MENU_SIZE = 128

# The features of the rows and of the context are multiplied by these factors, and then clipped to ±LIMIT.
# A standard MLP learns faster from values of this size than from values of about 1.
ROW_SCALE = np.float32(2)
CONTEXT_SCALE = np.float32(3)
LIMIT = np.float32(10)

ROW = record_of(MenuRow)
ROW_NAMES = names_of(MenuRow)
ROW_FLAGS = ROW_NAMES.index("settles")
"""The number of flags with which a row begins."""
CONTEXT_NAMES = names_of(MenuContext)


class MenuParts(NamedTuple):
    """The parts of menu observations. Each array has the batch dimensions `...` of the observations.

    Attributes:
        rows: Shape (..., menu_size, 20). The features of each move.
        context: Shape (..., 17). The features of the position.
        row_names: The names of the 20 features of a move.
        context_names: The names of the 17 features of the position.
    """

    rows: Any
    context: Any
    row_names: tuple[str, ...]
    context_names: tuple[str, ...]


def split_menu(observations: ArrayLike) -> MenuParts:
    """Split `"menu"` observations into their rows and their context.

    They have shape (..., 20 × menu_size + 17). A torch tensor is split into tensors.
    """
    return MenuParts(
        *split_rows("menu", observations, len(ROW_NAMES), len(CONTEXT_NAMES)), ROW_NAMES, CONTEXT_NAMES
    )


def split_rows(name: str, observations: ArrayLike, row_width: int, rest_width: int) -> tuple[Any, Any]:
    """Split observations that consist of a row for each move, followed by `rest_width` more numbers."""
    given: Any = observations if hasattr(observations, "reshape") else np.asarray(observations)
    width = given.shape[-1] if given.ndim else 0
    size = (width - rest_width) // row_width  # `torch.jit.trace` does not support `divmod`.
    if size * row_width + rest_width != width or not 1 <= size <= MAX_MENU_SIZE:
        raise InputError(
            f"expected {name!r} observations, of {row_width} numbers a row and {rest_width} more, "
            f"not shape {tuple(given.shape)}"
        )
    return given[..., :-rest_width].reshape(*given.shape[:-1], size, row_width), given[..., -rest_width:]
