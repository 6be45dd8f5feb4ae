"""The type of an array of features, and a loop that clears an array."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..engine.compiler import inline

Floats: TypeAlias = NDArray[np.float32]


@inline
def clear(array: NDArray[Any]) -> None:
    """Set every element of a one-dimensional array to zero. Numba compiles this faster than `fill`."""
    for index in range(len(array)):
        array[index] = 0
