"""Reading action masks quickly: nearly all of a mask is zero, so it is scanned eight bytes at a time."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..engine._jit import inline, kernel

_WORD = 8


def as_masks(masks: ArrayLike) -> NDArray[np.int8]:
    """Masks of any numeric type as contiguous bytes of 0 and 1."""
    given: NDArray[Any] = np.asarray(masks)
    if given.dtype.kind not in "biuf":
        raise ValueError(f"a mask holds booleans or numbers, not {given.dtype}")
    return np.ascontiguousarray(given if given.itemsize == 1 else given != 0).view(np.int8)


@inline
def list_actions(mask: NDArray[np.int8], actions: NDArray[np.int16]) -> int:
    """Write the actions that `mask` allows into `actions`, which is as long, and return how many."""
    found = 0
    whole = len(mask) // _WORD
    words = mask[: whole * _WORD].view(np.uint64)
    for word in range(whole):
        if words[word]:
            for action in range(word * _WORD, (word + 1) * _WORD):
                actions[found] = action
                found += mask[action] != 0
    for action in range(whole * _WORD, len(mask)):
        actions[found] = action
        found += mask[action] != 0
    return found


@kernel
def pick_actions(
    masks: NDArray[np.int8], draws: NDArray[np.float64], scratch: NDArray[np.int16], chosen: NDArray[np.int64]
) -> None:
    """For each mask, the allowed action that a draw from [0, 1) falls on."""
    for row in range(len(masks)):
        count = list_actions(masks[row], scratch)
        chosen[row] = scratch[int(draws[row] * count)] if count else 0


def sample_actions(masks: ArrayLike, rng: np.random.Generator) -> NDArray[np.int64]:
    """Draw one allowed action for each mask, uniformly, and 0 for an empty mask.

    Args:
        masks: Shape (..., actions), as in `info["action_mask"]`.
        rng: The source of the draws.

    Returns:
        Actions of shape (...).
    """
    shape = np.shape(masks)
    if not shape or not 0 < shape[-1] < 2**15:
        raise ValueError(f"expected masks of shape (..., actions), not {shape}")
    if not isinstance(rng, np.random.Generator):
        raise ValueError(f"rng must be a generator, such as np.random.default_rng(0), not {rng!r}")
    rows = as_masks(masks).reshape(-1, shape[-1])
    chosen = np.empty(len(rows), np.int64)
    pick_actions(rows, rng.random(len(rows)), np.empty(shape[-1], np.int16), chosen)
    return chosen.reshape(shape[:-1])
