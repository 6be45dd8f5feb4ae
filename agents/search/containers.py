"""A transposition table and a priority queue in plain arrays, since kernels do not allocate."""

import numpy as np
from numpy.typing import NDArray

from solitaire_env.engine.compiler import Records, inline
from solitaire_env.engine.compiler.intrinsics import unsigned

QUEUE_ENTRY = np.dtype([("priority", np.float32), ("node", np.int32)])


def table_size(entries: int) -> int:
    """The size of an open hash table for this many entries: a power of two, at most two thirds full."""
    return 1 << (entries * 3 // 2).bit_length()


@inline
def is_new(seen: NDArray[np.uint64], key: np.uint64) -> bool:
    """Add `key` to the table, and tell whether it was missing."""
    slot = int(np.int64(key >> np.uint64(1))) & len(seen) - 1
    while seen[unsigned(slot)]:
        if seen[unsigned(slot)] == key:
            return False
        slot = slot + 1 & len(seen) - 1
    seen[unsigned(slot)] = key
    return True


@inline
def push(queue: Records, waiting: int, node: int, priority: float) -> None:
    """Add a node to a binary heap of `waiting` entries."""
    place = waiting
    while place and queue[(place - 1) >> 1]["priority"] < priority:
        queue[place] = queue[(place - 1) >> 1]
        place = (place - 1) >> 1
    queue[place]["priority"] = priority
    queue[place]["node"] = node


@inline
def _higher_child(queue: Records, place: int) -> int:
    """The child of higher priority. Adding the comparison avoids a branch that is hard to predict."""
    left = 2 * place + 1
    return left + int(queue[left + 1]["priority"] > queue[left]["priority"])


@inline
def pop(queue: Records, waiting: int) -> int:
    """Take the node of highest priority from a binary heap of `waiting` entries."""
    node = queue[0]["node"]
    last = waiting - 1
    place = 0
    while 2 * place + 1 < last:
        child = _higher_child(queue, place)
        if queue[child]["priority"] <= queue[last]["priority"]:
            break
        queue[place] = queue[child]
        place = child
    queue[place] = queue[last]
    return int(node)
