"""Action masks: checking them, and sampling from them."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..engine.checks import InputError, to_numpy
from ..engine.compiler import inline, kernel
from ..engine.compiler.intrinsics import BLOCK, count_bits, equal_bits, lowest_bit, unsigned
from ..engine.rules import Rules, action_moves


def as_masks(masks: ArrayLike) -> NDArray[np.int8]:
    """Convert masks of any numeric type to contiguous bytes."""
    given = to_numpy(masks)
    if given.dtype.kind not in "biuf":
        raise InputError(f"a mask holds booleans or numbers, not {given.dtype}")
    if given.itemsize > 1:
        given = given != 0
    return np.ascontiguousarray(given).view(np.int8)


def check_masks(rules: Rules, masks: ArrayLike, count: int) -> NDArray[np.int8]:
    """Return `as_masks` with one row for each of `count` boards, or raise."""
    allowed = as_masks(masks)
    shape = (count, len(action_moves(rules)))
    if allowed.shape[-1] != shape[1] or allowed.size != count * shape[1]:
        raise InputError(f"expected masks of shape {shape}, one for each board, not {allowed.shape}")
    return allowed.reshape(shape)


@inline
def _block_bits(mask: NDArray[np.int8], start: int) -> int:
    """The allowed actions as a set with bit n for `start` + n. Masks are sparse, so it scans 64 at once."""
    if len(mask) >= BLOCK:
        first = min(start, len(mask) - BLOCK)  # The last block overlaps the previous one.
        allowed = unsigned(~equal_bits(mask, first, 0))
        return int(np.int64(allowed >> unsigned(start - first)))
    bits = 0
    for action in range(len(mask)):
        bits |= (mask[action] != 0) << action
    return bits


def pick_actions(masks: NDArray[np.int8], draws: NDArray[np.float64], chosen: NDArray[np.int64]) -> None:
    """For each mask, write into `chosen` the allowed action that its uniform draw from [0, 1) selects."""
    if masks.ndim != 2 or not len(masks) == len(draws) == len(chosen):
        raise InputError(f"expected masks of shape ({len(chosen)}, actions), one a game, not {masks.shape}")
    _pick_actions(masks, draws, chosen)


@kernel
def _pick_actions(masks: NDArray[np.int8], draws: NDArray[np.float64], chosen: NDArray[np.int64]) -> None:
    for row in range(len(masks)):
        mask = masks[row]
        total = 0
        for start in range(0, len(mask), BLOCK):
            total += count_bits(_block_bits(mask, start))
        if total == 0:
            chosen[row] = 0
            continue
        skip = int(draws[row] * total)
        start = 0
        bits = _block_bits(mask, 0)
        while count_bits(bits) <= skip:
            skip -= count_bits(bits)
            start += BLOCK
            bits = _block_bits(mask, start)
        for _ in range(skip):
            bits &= bits - 1  # This clears the lowest set bit.
        chosen[row] = start + lowest_bit(bits)


def sample_actions(masks: ArrayLike, rng: np.random.Generator) -> NDArray[np.int64]:
    """Sample one allowed action for each mask, uniformly at random.

    `masks` has shape (..., actions), and the result (...). It is 0 where a mask allows nothing.
    """
    shape = np.shape(masks)
    if not shape or shape[-1] == 0:
        raise InputError(f"expected masks of shape (..., actions), not {shape}")
    if not isinstance(rng, np.random.Generator):
        raise InputError(f"rng must be a generator, such as np.random.default_rng(0), not {rng!r}")
    rows = as_masks(masks).reshape(-1, shape[-1])
    chosen = np.empty(len(rows), np.int64)
    pick_actions(rows, rng.random(len(rows)), chosen)
    return chosen.reshape(shape[:-1])
