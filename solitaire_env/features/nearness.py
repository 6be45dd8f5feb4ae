"""Nearness, the weight that many features give to a card: 1 on top of a pile, then 1/2, 1/3 and so on."""

from typing import Any

import numpy as np

from ..engine.cards import MAX_CARDS
from ..engine.compiler import inline
from ..engine.compiler.intrinsics import unsigned

_RECIPROCALS = (1 / np.arange(1, 2 * MAX_CARDS + 2)).astype(np.float32)


@inline
def nearness(depth: int) -> Any:
    """1 / (1 + depth) as a float32. `depth` may be the sum of two depths."""
    return _RECIPROCALS[unsigned(depth)]


@inline
def nearness_if(condition: bool, depth: int) -> Any:
    """`nearness(depth) if condition else 0`, without a branch that the processor would mispredict."""
    return np.float32(condition) * _RECIPROCALS[unsigned(depth)]
