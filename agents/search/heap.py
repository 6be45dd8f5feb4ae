"""A priority queue of nodes, as a binary heap in a plain array, since kernels do not allocate."""

import numpy as np

from solitaire_env.engine.compiler import Records, inline

QUEUE_ENTRY = np.dtype([("priority", np.float32), ("node", np.int32)])


@inline
def _parent(place: int) -> int:
    return (place - 1) >> 1


@inline
def push(queue: Records, waiting: int, node: int, priority: float) -> None:
    """Add a node to a binary heap of `waiting` entries."""
    place = waiting
    while place > 0 and queue[_parent(place)]["priority"] < priority:
        queue[place] = queue[_parent(place)]
        place = _parent(place)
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
