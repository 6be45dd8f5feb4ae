"""The `kernel` decorator: Numba compilation with a disk cache that cannot go stale."""

import ast
import hashlib
import sys
from collections.abc import Callable
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Callers own all memory, so reference counting (_nrt) would only cost time.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile `function` on first use. It runs without the GIL and may not allocate."""
    # Numba names cache files after the function and checks only the function's own file. With the
    # digest in the name, a change to a callee or constant in another file is a miss too.
    checked = "_checked" if numba.config.BOUNDSCHECK else ""
    function.__qualname__ += f"_{_digest(function.__module__)}{checked}"
    try:
        compiled = numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    except RuntimeError:  # no writable cache folder
        compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """A small kernel that is merged into its callers. Called from Python, it is plain Python."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


@cache
def _digest(module_name: str) -> str:
    """A digest of a module's source and of every module of this project that it imports from."""
    module = sys.modules[module_name]
    source = Path(cast(str, module.__file__)).read_bytes()
    digest = hashlib.sha256(source)
    for node in ast.parse(source).body:
        if isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), module.__package__)
            submodules = [f"{origin}.{alias.name}" for alias in node.names]
            if node.level or origin.startswith("solitaire_"):
                for name in [name for name in submodules if name in sys.modules] or [origin]:
                    digest.update(_digest(name).encode())
    return digest.hexdigest()[:10]
