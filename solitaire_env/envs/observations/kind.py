"""The functions that define a type of observation."""

from collections.abc import Callable
from typing import Any, NamedTuple

from gymnasium.spaces import Box
from numpy.typing import NDArray

from ..episode import Episode, Setup


class Observation(NamedTuple):
    space: Callable[[Setup], Box]
    write: Callable[[Setup, Episode, NDArray[Any]], None]
    """An `@inline` kernel that fills one game's row."""
    is_genuine: Callable[[NDArray[Any]], bool]
    """Whether an env could have returned these rows. False means that a wrapper has changed them."""
