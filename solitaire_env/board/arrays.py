"""What a function needs to be written once for NumPy arrays and for torch tensors on any device.

`xp` is the usual name for the library of an array. Nothing here imports torch: a tensor can exist only if the
caller has imported it. No shape depends on the values in an array, so nothing waits for a GPU.
"""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..engine.cards import MAX_CARDS
from ..engine.checks import InputError, to_numpy
from ..engine.rules import Rules

Array: TypeAlias = Any
"""A NumPy array or a torch tensor."""


def is_tensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def library_of(array: Array) -> Any:
    """The module `torch` for a tensor, and otherwise `numpy`."""
    return sys.modules["torch"] if is_tensor(array) else np


def is_readable(array: Array) -> bool:
    """Whether Python can read the values at once. It cannot on a GPU, or while torch compiles or exports."""
    if not is_tensor(array):
        return True
    return not library_of(array).compiler.is_compiling() and array.device.type == "cpu"


def indices(count: int, *, like: Array) -> Array:
    """The numbers from 0 to `count` − 1, in the library and on the device of `like`."""
    return library_of(like).arange(count, device=like.device)


def as_indices(name: str, values: Any, *, like: Array) -> Array:
    """Return integers as int64, in the library and on the device of `like`. Other numbers raise an error."""
    xp = library_of(like)
    if is_tensor(values) and is_tensor(like):
        are_integers = not (values.is_floating_point() or values.is_complex() or values.dtype == xp.bool)
    else:
        values = to_numpy(values).copy()  # Torch cannot take a reversed or read-only array.
        are_integers = values.dtype.kind in "iu"
    if not are_integers:
        raise InputError(f"{name} must be integers, not {values.dtype}")
    return xp.asarray(values, dtype=xp.int64, device=like.device)


def table_on_device(make_table: Callable[[Rules], NDArray[Any]], rules: Rules, *, like: Array) -> Array:
    """`make_table(rules)` as int64, in the library and on the device of `like`. Do not change it.

    Only the first call copies it to a GPU, so a CUDA graph can hold the later calls.
    """
    xp = library_of(like)
    if str(like.device) == "cpu":  # A cache would keep the placeholder that torch creates during an export.
        return xp.asarray(_table(make_table, rules), device=like.device)
    return _copied_table(make_table, rules, xp, like.device)


@cache
def _table(make_table: Callable[[Rules], NDArray[Any]], rules: Rules) -> NDArray[np.int64]:
    return make_table(rules).astype(np.int64)


@cache
def _copied_table(make_table: Callable[[Rules], NDArray[Any]], rules: Rules, xp: Any, device: Any) -> Array:
    return xp.asarray(_table(make_table, rules), device=device)


def gather(array: Array, index: Array) -> Array:
    """For each row of `array`, its items at that row of `index`. Both have the same leading dimensions."""
    if is_tensor(array):
        return array.gather(-1, index)
    return np.take_along_axis(array, index, -1)


def locate_cards(sizes: Array) -> tuple[Array, Array]:
    """Lay out piles of these sizes one after another in 104 rows, and return each row's pile and height.

    `sizes` has shape (..., piles), and the results (..., 104). The remaining rows form one more pile.

        sizes   2 0 3
        pile    0 0 2 2 2 3 3 3 ...
        height  0 1 0 1 2 0 1 2 ...
    """
    xp = library_of(sizes)
    sizes = as_indices("sizes", sizes, like=sizes)
    sizes = xp.concat([sizes, MAX_CARDS - sizes.sum(-1)[..., None]], -1)
    piles = xp.broadcast_to(indices(sizes.shape[-1], like=sizes), sizes.shape).flatten()
    if is_tensor(sizes):
        pile = piles.repeat_interleave(sizes.flatten(), output_size=MAX_CARDS * sizes[..., 0].numel())
    else:
        pile = piles.repeat(sizes.flatten())
    pile = pile.reshape(*sizes.shape[:-1], MAX_CARDS)
    starts = sizes.cumsum(-1) - sizes
    return pile, indices(MAX_CARDS, like=sizes) - gather(starts, pile)
