"""The transposition table: a hash table with linear probing, of the positions that a search has seen."""

import numpy as np
from numpy.typing import NDArray

from solitaire_env.engine.compiler import inline
from solitaire_env.engine.compiler.intrinsics import unsigned


def table_size(entries: int) -> int:
    """The size of a table for this many entries: a power of two, at most two thirds full."""
    return 1 << (entries * 3 // 2).bit_length()


@inline
def first_slot(key: np.uint64, size: int) -> int:
    """The slot at which the search for a key starts: half of the key, modulo the table's size."""
    return int(np.int64(key >> np.uint64(1))) & (size - 1)


@inline
def next_slot(slot: int, size: int) -> int:
    """The slot after `slot`, modulo the table's size."""
    return (slot + 1) & (size - 1)


@inline
def is_new(seen: NDArray[np.uint64], key: np.uint64) -> bool:
    """Add `key` to the table, and tell whether it was missing. An empty slot holds 0."""
    slot = first_slot(key, len(seen))
    while seen[unsigned(slot)] != 0:
        if seen[unsigned(slot)] == key:
            return False
        slot = next_slot(slot, len(seen))
    seen[unsigned(slot)] = key
    return True
