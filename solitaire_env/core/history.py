"""The positions that an episode has seen since a row was last dealt."""

import numpy as np
from numpy.typing import NDArray

from ..engine.compiler import inline, member
from ..engine.compiler.intrinsics import BLOCK, equal_bits, lowest_bit, unsigned

REMEMBERED = 256


class History:
    """The positions seen since the last row. By default, the mask excludes moves that repeat one."""

    count: int = member(np.int64)
    tags: NDArray[np.int16] = member(np.int16, REMEMBERED)  # each key's low 16 bits, for a SIMD search
    keys: NDArray[np.uint64] = member(np.uint64, REMEMBERED)  # a ring buffer of position keys


@inline
def forget(history: History) -> None:
    history.count = 0


@inline
def remember(history: History, key: np.uint64) -> None:
    slot = unsigned(history.count % REMEMBERED)
    history.keys[slot] = key
    history.tags[slot] = np.int16(key)
    history.count += 1


@inline
def was_seen(history: History, key: np.uint64) -> bool:
    blocks = (min(history.count, REMEMBERED) + BLOCK - 1) // BLOCK
    for block in range(blocks):
        start = block * BLOCK
        matches = equal_bits(history.tags, start, np.int16(key))
        while matches:
            slot = start + lowest_bit(matches)
            if slot < history.count and history.keys[unsigned(slot)] == key:
                return True
            matches &= matches - 1
    return False
