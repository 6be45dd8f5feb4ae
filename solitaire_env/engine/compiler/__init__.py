"""The interface to Numba: the decorators that compile functions, and the declaration of record types."""

import functools
from collections.abc import Callable
from typing import Any, NoReturn, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..checks import InputError
from .cache import attach_cache
from .callees import Kernel, register_callee

Function = TypeVar("Function", bound=Callable[..., Any])
Records: TypeAlias = NDArray[np.void]
"""An array of records. Python passes an array of length one to a kernel much faster than a single record."""

# Callers own all memory, so reference counting (_nrt) would only cost time.
OPTIONS = {"nopython": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile `function` on first use. It runs without the GIL, and may neither allocate nor be recursive."""
    if numba.config.DISABLE_JIT:
        return cast(Function, _raise_jit_disabled)
    register_callee(function, forceinline=False, **OPTIONS)
    compiled = Kernel(function, locals={}, targetoptions=OPTIONS | {"nogil": True})
    attach_cache(compiled, function)
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """Declare a small function that kernels inline. When Python calls it, it runs as plain Python."""
    register_callee(function, forceinline=True, **OPTIONS)
    return function


def _raise_jit_disabled(*_: object) -> NoReturn:
    raise InputError("solitaire-env cannot run with NUMBA_DISABLE_JIT set: its kernels must be compiled")


def member(dtype: DTypeLike, *shape: int) -> Any:
    """Declare a field of a record: a NumPy structured scalar, which kernels use as a struct."""
    return np.dtype((dtype, shape))


@functools.cache
def dtype_of(record: type) -> np.dtype[np.void]:
    """The structured dtype of a record class.

    The result is cached because Numba compares dtypes that are equal but not identical field by field, on
    every call.
    """
    return np.dtype([(name, getattr(record, name)) for name in record.__annotations__], align=True)
