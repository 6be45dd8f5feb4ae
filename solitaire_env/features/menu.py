"""The layout of the `"menu"` observation: a row for each move, followed by the context of the position.

`menu_rows` and `menu_context` declare the features. They are part of the `Menu-v0` ids, and never change.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..engine.checks import InputError
from .declarations import names_of, record_of
from .menu_context import MenuContext
from .menu_rows import MenuRow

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

    Args:
        observations: One observation or a batch, of shape (..., 20 × menu_size + 17). A torch tensor is
            split into tensors.

    Returns:
        A named tuple of `rows` (..., menu_size, 20), `context` (..., 17), and the names of their features,
            `row_names` and `context_names`.

    Raises:
        ValueError: If the last dimension does not have the size of a menu observation.
    """
    return MenuParts(
        *split_rows("menu", observations, len(ROW_NAMES), len(CONTEXT_NAMES)), ROW_NAMES, CONTEXT_NAMES
    )


def split_rows(name: str, observations: ArrayLike, row_width: int, rest_width: int) -> tuple[Any, Any]:
    """Split observations that consist of a row for each move, followed by `rest_width` more numbers."""
    given: Any = observations if hasattr(observations, "reshape") else np.asarray(observations)
    width = given.shape[-1] if given.ndim else 0
    size, remainder = divmod(width - rest_width, row_width)
    if remainder or not 1 <= size <= MAX_MENU_SIZE:
        raise InputError(
            f"expected {name!r} observations, of {row_width} numbers a row and {rest_width} more, "
            f"not shape {tuple(given.shape)}"
        )
    return given[..., :-rest_width].reshape(*given.shape[:-1], size, row_width), given[..., -rest_width:]
