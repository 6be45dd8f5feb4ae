"""A hash of a user's class or function, which tells two pieces of code with the same name apart.

It covers the bytecode, and the numbers and text that the code uses: default arguments, the arguments of a
partial, and values in closures, globals, attributes, lists and dicts. It follows the functions and classes of
the same package. Comments, docstrings and arrays do not count, and neither do variables that the code
changes, such as counters and logs.
"""

import dis
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from numbers import Number
from types import CodeType, FunctionType, MethodType, SimpleNamespace
from typing import Any

from ..storage.files import digest_of

_PLAIN = (Number, str, bytes, type(None))
_CHANGING_METHODS = ("append", "extend", "insert", "pop", "clear", "update", "setdefault")
_GENERATED_METHODS = ("__repr__", "__eq__", "__hash__")  # Those of a dataclass read all of its fields.


def fingerprint(thing: Any) -> str:
    """The first walk finds all the code, from which the second knows which values the code uses."""
    codes = [part for part in _Walk(thing, []).parts(thing) if isinstance(part, CodeType)]
    return digest_of(map(_encode, _Walk(thing, codes).parts(thing)))[:8]


class _Walk:
    def __init__(self, root: Any, codes: list[CodeType]) -> None:
        while isinstance(root, partial):
            root = root.func
        self._package = _package_of(root)
        self._seen: set[int] = set()
        codes = [code for code in codes if code.co_name not in _GENERATED_METHODS]
        self._keys = {key for code in codes for key in _constants(code) if isinstance(key, str)}
        self._read_attributes = _operands(codes, "LOAD_ATTR", "LOAD_METHOD")
        self._assigned_variables = _operands(codes, "STORE_GLOBAL")
        self._changed_containers = {name for code in codes for name in _changed_containers(code)}

    def parts(self, thing: Any) -> Iterator[object]:
        if isinstance(thing, _PLAIN):
            yield repr(thing)
        elif isinstance(thing, tuple):
            for item in thing:
                yield from self.parts(item)
        elif isinstance(thing, frozenset):
            yield sorted(map(repr, thing))
        elif isinstance(thing, CodeType):
            yield thing
            yield from self.parts(_constants(thing))
        elif isinstance(thing, partial):
            yield from self.parts((thing.func, thing.args))
            yield sorted(thing.keywords)
            yield from self._values(thing.keywords)
        elif isinstance(thing, MethodType):
            yield from self.parts((thing.__func__, thing.__self__))
        elif isinstance(thing, staticmethod | classmethod):
            yield from self.parts(thing.__func__)
        elif isinstance(thing, property):
            yield from self.parts(thing.fget)
        elif isinstance(thing, type | FunctionType) and _package_of(thing) != self._package:
            yield thing.__qualname__
        elif id(thing) not in self._seen:
            self._seen.add(id(thing))
            yield from self._contents(thing)

    def _contents(self, thing: Any) -> Iterator[object]:
        """The parts of something that may contain itself."""
        if isinstance(thing, FunctionType):
            yield from self._function_parts(thing)
        elif isinstance(thing, type):
            yield from self.parts(thing.__bases__)
            yield from self._values(vars(thing), _assigned_attributes(thing))
        elif isinstance(thing, list):
            yield from self.parts(tuple(thing))
        elif isinstance(thing, dict):
            yield from self._values(_named_entries(thing, self._keys))
        elif isinstance(thing, Namespace | SimpleNamespace) or _package_of(thing) == self._package:
            yield from self.parts(type(thing))
            attributes = _named_entries(getattr(thing, "__dict__", {}), self._read_attributes)
            yield from self._values(attributes, _assigned_attributes(type(thing)))

    def _function_parts(self, function: FunctionType) -> Iterator[object]:
        code = function.__code__
        yield from self.parts((code, function.__defaults__))
        yield from self._values(function.__kwdefaults__ or {})
        names = _operands([code], "LOAD_GLOBAL") & function.__globals__.keys()
        yield from self._values(
            {name: function.__globals__[name] for name in names}, self._assigned_variables
        )
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        closure = {name: cell.cell_contents for name, cell in cells}
        yield from self._values(closure, _operands([code], "STORE_DEREF"))

    def _values(self, values: Mapping[Any, Any], assigned: Iterable[str] = ()) -> Iterator[object]:
        for name in sorted(values.keys() - assigned, key=str):
            value = values[name]
            is_changed = isinstance(value, list | dict) and name in self._changed_containers
            is_pythons_own = str(name).startswith("__") and not isinstance(value, FunctionType)
            if not is_changed and not is_pythons_own:
                yield from self.parts(value)


def _encode(part: object) -> bytes:
    if isinstance(part, CodeType):
        part = part.co_code, part.co_names
    return f"{part}\n".encode()


def _named_entries(entries: Mapping[Any, Any], names: set[str]) -> Mapping[Any, Any]:
    """The entries that the code names, or all if it names none. A script's settings also hold its seed."""
    return {name: value for name, value in entries.items() if name in names} or entries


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


def _operands(codes: Iterable[CodeType], *operations: str) -> set[str]:
    return {step.argval for code in codes for step in _instructions(code) if step.opname in operations}


def _assigned_attributes(own_class: type) -> set[str]:
    """The attributes that a method other than the constructor assigns."""
    members = [member for name, member in vars(own_class).items() if name != "__init__"]
    return _operands((one.__code__ for one in members if isinstance(one, FunctionType)), "STORE_ATTR")


def _changed_containers(code: CodeType) -> Iterator[str]:
    """Each `name` in `name.append(...)`, `name[key].append(...)`, `name[key] = ...` or `name[key] += ...`."""
    steps = list(dis.get_instructions(code))
    for index, step in enumerate(steps):
        if step.opname in ("LOAD_ATTR", "LOAD_METHOD") and step.argval in _CHANGING_METHODS:
            is_on_an_item = steps[index - 1].opname in ("BINARY_SUBSCR", "BINARY_OP")
            yield steps[index - 3 if is_on_an_item else index - 1].argval
        elif step.opname == "STORE_SUBSCR" or (step.opname, step.arg) == ("COPY", 2):
            yield steps[index - 2].argval
