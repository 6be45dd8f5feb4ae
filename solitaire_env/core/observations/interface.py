"""What each type of observation provides."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..episode import Episode, Setup

Bounds: TypeAlias = tuple[float, NDArray[Any]]
"""The lowest value of any entry, and the highest value of each entry in the dtype of the observation."""
Writer: TypeAlias = Callable[[Setup, Episode, Any, NDArray[Any]], None]


class Observation(NamedTuple):
    bounds: Callable[[Setup], Bounds]
    write: Writer
    """An `@inline` kernel that fills one game's row, which is all zeros when it is called."""
    is_genuine: Callable[[NDArray[Any]], bool]
    """Whether an env could have returned these rows. False means that a wrapper has changed them."""
    scratch: np.dtype[np.void] = np.dtype([("unused", np.int8)])
    """The record that `write` gets as working memory. No two threads may share one."""
    menu_size: int | None = None
    """The default number of moves that it lists, or None if the actions are the full action table."""
