"""A hash of a user's class or function, which tells two pieces of code with the same name apart.

It covers the bytecode, and the constants that the code uses: default arguments, the arguments of a partial,
and plain values in closures, globals and attributes. It follows the functions and classes of the same
package. Comments and docstrings do not count, and neither do variables that the code assigns, such as
counters.
"""

import dis
from collections.abc import Iterator, Mapping
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any

from ..storage.files import digest_of

_PLAIN = (bool, int, float, complex, str, bytes, type(None))
_ASSIGNMENTS = ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")


def fingerprint(thing: Any) -> str:
    return digest_of(f"{part}\n".encode() for part in _Walk(thing).parts(thing))[:8]


class _Walk:
    def __init__(self, root: Any) -> None:
        while isinstance(root, partial):
            root = root.func
        self._package = _package_of(root)
        self._seen: set[int] = set()

    def parts(self, thing: Any) -> Iterator[object]:
        if isinstance(thing, _PLAIN):
            yield repr(thing)
        elif isinstance(thing, tuple):
            for item in thing:
                yield from self.parts(item)
        elif isinstance(thing, frozenset):
            yield sorted(map(repr, thing))
        elif isinstance(thing, CodeType):
            yield thing.co_code, thing.co_names
            yield from self.parts(_constants(thing))
        elif isinstance(thing, partial):
            yield from self.parts((thing.func, thing.args, tuple(sorted(thing.keywords.items()))))
        elif isinstance(thing, MethodType):
            yield from self.parts((thing.__func__, thing.__self__))
        elif isinstance(thing, staticmethod | classmethod):
            yield from self.parts(thing.__func__)
        elif isinstance(thing, property):
            yield from self.parts(thing.fget)
        elif _package_of(thing) != self._package:
            if isinstance(thing, type | FunctionType):
                yield thing.__qualname__
        elif id(thing) not in self._seen:
            self._seen.add(id(thing))
            yield from self._own_parts(thing)

    def _own_parts(self, thing: Any) -> Iterator[object]:
        """The parts of a function, a class or an object of the user's package."""
        if isinstance(thing, FunctionType):
            code = thing.__code__
            yield from self.parts((code, thing.__defaults__))
            used = {name: thing.__globals__[name] for name in _names(code) if name in thing.__globals__}
            used |= zip(
                code.co_freevars, (cell.cell_contents for cell in thing.__closure__ or ()), strict=True
            )
            yield from self._values(used | (thing.__kwdefaults__ or {}), _assigned(code))
            return
        own_class = thing if isinstance(thing, type) else type(thing)
        yield from self.parts((own_class, *own_class.__bases__))
        methods = [one for name, one in vars(own_class).items() if name != "__init__"]
        assigned = {
            name for one in methods if isinstance(one, FunctionType) for name in _assigned(one.__code__)
        }
        yield from self._values(getattr(thing, "__dict__", {}), assigned)

    def _values(self, values: Mapping[str, Any], assigned: set[str]) -> Iterator[object]:
        for name in sorted(values.keys() - assigned):
            if isinstance(values[name], FunctionType) or not name.startswith("__"):
                yield from self.parts(values[name])


def _package_of(thing: Any) -> str:
    return str(getattr(thing, "__module__", "")).partition(".")[0]


def _constants(code: CodeType) -> tuple[Any, ...]:
    """The constants that the code loads. A docstring is not among them."""
    return tuple(step.argval for step in dis.get_instructions(code) if step.opcode in dis.hasconst)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)


def _names(code: CodeType) -> set[str]:
    return {step.argval for step in _instructions(code) if step.opname == "LOAD_GLOBAL"}


def _assigned(code: CodeType) -> set[str]:
    return {step.argval for step in _instructions(code) if step.opname in _ASSIGNMENTS}
