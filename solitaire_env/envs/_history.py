"""The positions seen since the last deal, which the default mask will not return to."""

from typing import Any, TypeAlias

import numpy as np

from ..engine._jit import inline

REMEMBERED = 256
_FILTER_WORDS = 32

HISTORY = np.dtype(
    [
        ("count", np.int64),
        ("filter", np.uint64, _FILTER_WORDS),  # a bit for each key: a clear bit spares the search
        ("keys", np.uint64, REMEMBERED),  # a ring
    ],
    align=True,
)
History: TypeAlias = Any
"""A record of dtype `HISTORY`."""


@inline
def _filter_bits(key: np.uint64) -> tuple[np.uint64, np.uint64]:
    one, last = np.uint64(1), np.uint64(63)
    return key % np.uint64(_FILTER_WORDS), one << (key >> np.uint64(58)) | one << (key >> np.uint64(52) & last)


@inline
def forget(history: History) -> None:
    history.count = 0
    history.filter.fill(0)


@inline
def remember(history: History, key: np.uint64) -> None:
    slot = history.count % REMEMBERED
    history.keys[slot] = key
    history.count += 1
    first = slot
    if slot == REMEMBERED - 1:  # drop the bits of keys that have left the ring
        history.filter.fill(0)
        first = 0
    for index in range(first, slot + 1):
        word, bits = _filter_bits(history.keys[index])
        history.filter[word] |= bits


@inline
def was_seen(history: History, key: np.uint64) -> bool:
    word, bits = _filter_bits(key)
    if history.filter[word] & bits != bits:
        return False
    for age in range(1, min(history.count, REMEMBERED) + 1):  # noqa: SIM110 (Numba has no generators here)
        if history.keys[(history.count - age) % REMEMBERED] == key:
            return True
    return False
