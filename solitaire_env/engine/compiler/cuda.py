"""Loading and launching a kernel through the CUDA driver. Torch owns the memory and the streams."""

import ctypes
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numba
from cuda.bindings import driver
from numba import types

from .ptx import ENTRY, compile_ptx

_BLOCK_SIZE = 64


class DeviceKernel:
    """A function `f(*arguments, slot)` that is loaded on one GPU. `load_kernel` creates it."""

    def __init__(self, function: Callable[..., None], argument_types: tuple[Any, ...], device: int) -> None:
        self._types = argument_types
        _call(driver.cuInit, 0)
        # Torch uses the primary context of each device.
        self._context = _call(driver.cuDevicePrimaryCtxRetain, _call(driver.cuDeviceGet, device))
        ptx = compile_ptx(function, argument_types)
        with self._in_context():
            module = _call(driver.cuModuleLoadData, ptx.encode() + b"\0")
            self._function = _call(driver.cuModuleGetFunction, module, ENTRY.encode())

    def launch(self, slots: int, stream: int, arguments: Sequence[Any]) -> None:
        """Queue one thread for each slot on `stream`. Each array is given as a contiguous tensor."""
        words = (*_words(self._types, arguments), slots)
        parameters = (words, (ctypes.c_int64,) * len(words))
        grid = (math.ceil(slots / _BLOCK_SIZE), 1, 1)
        block = (_BLOCK_SIZE, 1, 1)
        with self._in_context():
            _call(driver.cuLaunchKernel, self._function, *grid, *block, 0, stream, parameters, 0)

    @contextmanager
    def _in_context(self) -> Iterator[None]:
        """The calling thread may have no context yet, or that of another GPU."""
        _call(driver.cuCtxPushCurrent, self._context)
        try:
            yield
        finally:
            driver.cuCtxPopCurrent()


def load_kernel(function: Callable[..., None], examples: Sequence[Any], device: int) -> DeviceKernel:
    """Compile `function` for arguments of the same types as the NumPy `examples`, and load it once."""
    return _loaded(function, tuple(map(numba.typeof, examples)), device)


_loaded = cache(DeviceKernel)


def _words(argument_types: Sequence[Any], arguments: Sequence[Any]) -> list[int]:
    """The arguments in the form that `compile_ptx` describes. A tensor of records has one more dimension."""
    words = []
    for kind, argument in zip(argument_types, arguments, strict=True):
        if isinstance(kind, types.Array):
            words += [argument.data_ptr(), *argument.shape[: kind.ndim]]
        elif isinstance(kind, types.BaseTuple):
            words += _words(kind.types, argument)
        else:
            words.append(argument)
    return words


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    status, *results = function(*arguments)
    if status:
        raise RuntimeError(f"the CUDA driver's {function.__name__} failed with {status.name}")
    return results[0] if results else None
