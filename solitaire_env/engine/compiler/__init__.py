"""All that is about Numba: here the decorators and records, and below their cache and a few instructions."""

import functools
from collections.abc import Callable
from typing import Any, NoReturn, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import DTypeLike, NDArray

from ..checks import InputError
from .cache import attach_cache

Function = TypeVar("Function", bound=Callable[..., Any])
Records: TypeAlias = NDArray[np.void]
"""An array of records. Numba takes an array of one much faster than a lone record."""

YES, NO = cast(bool, np.True_), cast(bool, np.False_)
"""Flags to pass to a kernel. For Python's own, Numba would compile it once more for each."""

# Callers own all memory, so reference counting (_nrt) would only cost time.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile `function` on first use. It runs without the GIL and may not allocate."""
    if numba.config.DISABLE_JIT:
        return cast(Function, _refuse)
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    attach_cache(compiled, function)
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """A small kernel that is merged into its callers. Called from Python, it is plain Python."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def _refuse(*_: object) -> NoReturn:
    raise InputError("solitaire-env cannot run with NUMBA_DISABLE_JIT set: its kernels exist only compiled")


def member(dtype: DTypeLike, *shape: int) -> Any:
    """Declare a field of a record, the struct that kernels work on."""
    return np.dtype((dtype, shape))


@functools.cache
def dtype_of(record: type) -> np.dtype[np.void]:
    """Always the same object: Numba would compare an equal one field by field, on every call."""
    return np.dtype([(name, getattr(record, name)) for name in record.__annotations__], align=True)
