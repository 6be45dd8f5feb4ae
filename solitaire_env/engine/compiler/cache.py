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
from types import FunctionType
from typing import Any, NamedTuple

import numba
from numba.core.caching import CacheImpl, CompileResultCacheImpl, FunctionCache, NullCache
from numba.core.registry import cpu_target
from numba.core.serialize import dumps
from numba.core.typing import signature


def attach_cache(dispatcher: Any, function: Callable[..., Any]) -> None:
    """Cache a compiled function, unless its source or a writable folder cannot be found."""
    with suppress(Exception):
        function.__qualname__ += _version_of(function)
        dispatcher._cache = _FaultTolerantCache(function)


def cached_text(function: Any, types: tuple[Any, ...], generator: str, generate: Callable[[], str]) -> str:
    """The code that the module `generator` makes of `function`, from the cache or else from `generate`."""
    context = cpu_target.target_context
    try:
        named = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
        named.__qualname__ += f"{_version_of(function)}_{_digest(generator)}"
        texts: Any = _TextCache(named)
    except Exception:
        texts = NullCache()
    found = texts.load_overload(types, context)
    if found is None:
        found = _Text(generate(), signature(None, *types), context.codegen())
        texts.save_overload(types, found)
    return str(found.text)


def _version_of(function: Callable[..., Any]) -> str:
    """A suffix for the function's name that changes with any source that its code depends on.

    Numba names cache files after the function, and checks only the function's own file.
    """
    callees = [cell.cell_contents for cell in function.__closure__ or ()]
    digests = "".join(f"_{one.__name__}_{_digest(one.__module__)}" for one in callees)
    checked = "_checked" if numba.config.BOUNDSCHECK else ""
    return f"_{_digest(function.__module__)}{digests}{checked}"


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
        if found is None or found.signature.args != tuple(types):
            return None
        return found

    def save_overload(self, types: Any, result: Any) -> None:
        with suppress(Exception):
            super().save_overload(types, result)


class _Text(NamedTuple):
    """Generated code, with the two attributes of a compile result that Numba's cache reads."""

    text: str
    signature: Any
    codegen: Any = None


class _ChecksummedText(CacheImpl):  # type: ignore[misc]
    def reduce(self, found: _Text) -> bytes:
        return zlib.compress(dumps((found.text, found.signature)), 1)

    def rebuild(self, context: Any, data: bytes) -> _Text:
        return _Text(*pickle.loads(zlib.decompress(data)))

    def check_cachable(self, found: _Text) -> bool:
        return True


class _TextCache(_FaultTolerantCache):
    _impl_class = _ChecksummedText


@cache
def _digest(module_name: str) -> str:
    """A digest of a module's source and of every module of this project that it imports from."""
    module: Any = sys.modules[module_name]
    source = module.__loader__.get_source(module_name)
    digest = hashlib.sha256(source.encode())
    for node in ast.parse(source).body:
        if isinstance(node, ast.ImportFrom):
            for name in _own_modules(node, module.__package__):
                digest.update(_digest(name).encode())
    return digest.hexdigest()[:10]


def _own_modules(node: ast.ImportFrom, package: str) -> list[str]:
    """The modules of this project that a `from ... import` statement in `package` takes names from."""
    origin = resolve_name("." * node.level + (node.module or ""), package)
    if node.level == 0 and not origin.startswith("solitaire_"):
        return []
    names = [f"{origin}.{alias.name}" for alias in node.names]
    return [name if name in sys.modules else origin for name in names]
