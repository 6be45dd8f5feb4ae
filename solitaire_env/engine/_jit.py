"""The decorators that compile a function with Numba."""

from collections.abc import Callable
from typing import Any, NoReturn, TypeVar, cast

import numba
from numba.extending import register_jitable

from ._cache import attach_cache
from ._checks import InputError

Function = TypeVar("Function", bound=Callable[..., Any])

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
