"""How a feature's name, scale and meaning are declared, and what is derived from the declaration.

A group of features is a class. The order of its fields is the order of the columns:

    class PileFeatures:
        empty: float = feature("Whether the pile is empty.")
        height: float = feature("The number of cards.", scale=10)

    _SCALE = scales_of(PileFeatures)

A kernel receives the group as a record, and writes each field by name:

    out.height = height(position, pile) / _SCALE.height

The names of the columns and the tables in the manual are generated from these classes.
"""

import functools
from collections import namedtuple
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from ..engine.compiler import inline
from ..engine.compiler.intrinsics import unsigned

Floats: TypeAlias = NDArray[np.float32]


@inline
def clear(array: NDArray[Any]) -> None:
    """Set every element of a one-dimensional array to zero. Numba compiles this faster than `fill`."""
    for index in range(len(array)):
        array[index] = 0


@inline
def copy_floats(origin: Floats, start: int, target: Floats, at: int, count: int) -> None:
    """`target[at:][:count] = origin[start:][:count]`. On a GPU, `copy_bytes` moves one byte at a time."""
    for index in range(count):
        target[unsigned(at + index)] = origin[unsigned(start + index)]


FEATURE_BYTES = np.dtype(np.float32).itemsize

Declared = TypeVar("Declared")


class Feature(NamedTuple):
    """One column. Its value is the quantity that `meaning` describes, divided by `scale`."""

    name: str
    scale: float
    meaning: str


class Field(NamedTuple):
    """One field of a group. In the names of its features, `{}` stands for the name of the field."""

    dtype: np.dtype[Any]
    features: tuple[Feature, ...]
    meaning: str
    group: "type[FeatureGroup] | None" = None
    """The group that the field holds, or None if the field is a single feature."""


class FeatureGroup:
    """The base of the classes that declare features."""

    values: Floats
    """All the fields of the record as one array, which shares their memory."""


def feature(meaning: str, scale: float = 1) -> Any:
    """Declare one feature."""
    return Field(np.dtype(np.float32), (Feature("{}", scale, meaning),), meaning)


def group(
    declared: type[FeatureGroup], meaning: str = "", *, scale: float | None = None, prefix: str = "{}."
) -> Any:
    """Declare a field that holds all the features of another group.

    Args:
        declared: The other group.
        meaning: What the features describe in this place.
        scale: One scale that replaces those of the other group.
        prefix: The text before each feature's name. By default it is the field's name and a dot.
    """
    features = tuple(
        Feature(prefix + one.name, scale or one.scale, one.meaning) for one in features_of(declared)
    )
    return Field(record_of(cast(type, declared)), features, meaning, declared)


def repeated(field: Field, names: Iterable[str]) -> Any:
    """Declare an array with one copy of `field` for each of `names`, which replace the field's name."""
    copies = [_named(field, name) for name in names]
    return field._replace(dtype=np.dtype((field.dtype, len(copies))), features=sum(copies, ()))


def _named(field: Field, name: str) -> tuple[Feature, ...]:
    return tuple(one._replace(name=one.name.format(name)) for one in field.features)


def fields_of(declared: type[FeatureGroup]) -> dict[str, Field]:
    """The fields of a group by name, in the order of their columns."""
    return {name: getattr(declared, name) for name in declared.__annotations__}


def features_of(declared: type[FeatureGroup]) -> tuple[Feature, ...]:
    """The features of a group, one for each column."""
    return tuple(one for name, field in fields_of(declared).items() for one in _named(field, name))


def names_of(declared: type[FeatureGroup]) -> tuple[str, ...]:
    return tuple(one.name for one in features_of(declared))


def spans_of(declared: type[FeatureGroup]) -> dict[str, range]:
    """The columns that each field occupies."""
    spans = {}
    start = 0
    for name, field in fields_of(declared).items():
        spans[name] = range(start, start + len(field.features))
        start += len(field.features)
    return spans


@functools.cache
def record_of(declared: type[FeatureGroup]) -> np.dtype[np.void]:
    """The structured dtype of a group: its fields, and `values`, which overlaps all of them."""
    spans = spans_of(declared)
    count = len(features_of(declared))
    layout: Any = {
        name: (field.dtype, spans[name].start * FEATURE_BYTES) for name, field in fields_of(declared).items()
    }
    layout["values"] = (np.dtype((np.float32, (count,))), 0)
    return cast(np.dtype[np.void], np.dtype(layout, align=True))


def scales_of(declared: type[Declared]) -> Declared:
    """The scale of each field, as a named tuple that kernels read as constants."""
    fields = fields_of(cast(type[FeatureGroup], declared))
    scales = {name: float(field.features[0].scale) for name, field in fields.items()}
    return cast(Declared, _constants(f"{declared.__name__}Scales", scales))


def scale_vector(declared: type[FeatureGroup]) -> Floats:
    """The scale of each column."""
    return np.array([one.scale for one in features_of(declared)], np.float32)


def indices_of(declared: type[FeatureGroup]) -> Any:
    """The first column of each field, as a named tuple, for kernels that receive a plain array."""
    indices = {name: span.start for name, span in spans_of(declared).items()}
    return _constants(f"{declared.__name__}Indices", indices)


def _constants(name: str, constants: dict[str, Any]) -> Any:
    return namedtuple(name, constants)(**constants)
