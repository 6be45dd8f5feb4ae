"""The disk cache of compiled kernels. If it is stale, damaged or unwritable, the kernel is compiled again."""

import ast
import hashlib
import pickle
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from typing import Any

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.serialize import dumps


def attach_cache(dispatcher: Any, function: Callable[..., Any]) -> None:
    """Cache a compiled function, unless its source or a writable folder cannot be found."""
    with suppress(Exception):
        # Numba names cache files after the function and checks only the function's own file. With the
        # digest in the name, a change to a callee or constant in another file is also a cache miss.
        checked = "_checked" if numba.config.BOUNDSCHECK else ""
        callees = [cell.cell_contents for cell in function.__closure__ or ()]
        function.__qualname__ += (
            "".join(f"_{_digest(one.__module__)}" for one in [function, *callees]) + checked
        )
        dispatcher._cache = _FaultTolerantCache(function)


class _Checksummed(CompileResultCacheImpl):  # type: ignore[misc]
    """Compresses cache entries, so that zlib's checksum detects damaged machine code before it runs."""

    def reduce(self, result: Any) -> bytes:
        return zlib.compress(dumps(super().reduce(result)), 1)

    def rebuild(self, context: Any, data: bytes) -> Any:
        return super().rebuild(context, pickle.loads(zlib.decompress(data)))


class _FaultTolerantCache(FunctionCache):  # type: ignore[misc]
    """A cache that treats a failed read as a miss, and ignores a failed write."""

    _impl_class = _Checksummed

    def load_overload(self, types: Any, context: Any) -> Any:
        try:
            found = super().load_overload(types, context)
        except Exception:
            with suppress(OSError):
                self.flush()  # Clear the damaged index, so that the new result can be stored.
            return None
        # Processes that compile different signatures at once can pick the same file.
        return found if found and found.signature.args == tuple(types) else None

    def save_overload(self, types: Any, result: Any) -> None:
        with suppress(Exception):
            super().save_overload(types, result)


@cache
def _digest(module_name: str) -> str:
    """A digest of a module's source and of every module of this project that it imports from."""
    module: Any = sys.modules[module_name]
    source = module.__loader__.get_source(module_name)
    digest = hashlib.sha256(source.encode())
    for node in ast.parse(source).body:
        if isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), module.__package__)
            submodules = [f"{origin}.{alias.name}" for alias in node.names]
            if node.level or origin.startswith("solitaire_"):
                for name in [name for name in submodules if name in sys.modules] or [origin]:
                    digest.update(_digest(name).encode())
    return digest.hexdigest()[:10]
