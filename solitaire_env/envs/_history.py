"""The positions seen since the last deal, which the default mask will not return to."""

from typing import Any, TypeAlias

import numpy as np

from ..engine._jit import inline
from ..engine._machine import BLOCK, equal_bits, lowest_bit, unsigned

REMEMBERED = 256

HISTORY = np.dtype(
    [
        ("count", np.int64),
        ("tags", np.int16, REMEMBERED),  # the low bits of each key, which can be searched a block at a time
        ("keys", np.uint64, REMEMBERED),  # a ring
    ],
    align=True,
)
History: TypeAlias = Any
"""A record of dtype `HISTORY`."""


@inline
def forget(history: History) -> None:
    history.count = 0


@inline
def remember(history: History, key: np.uint64) -> None:
    slot = unsigned(history.count % REMEMBERED)
    history.keys[slot], history.tags[slot] = key, np.int16(key)
    history.count += 1


@inline
def was_seen(history: History, key: np.uint64) -> bool:
    for block in range((min(history.count, REMEMBERED) + BLOCK - 1) // BLOCK):
        start = block * BLOCK
        matches = equal_bits(history.tags, start, np.int16(key))
        while matches:
            slot = start + lowest_bit(matches)
            if slot < history.count and history.keys[unsigned(slot)] == key:
                return True
            matches &= matches - 1
    return False
