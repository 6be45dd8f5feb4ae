"""Converting between one value for each game and the batch that an agent takes or returns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from solitaire_env.engine.checks import to_numpy


def stack(items: Sequence[Any]) -> Any:
    """Stack arrays of one shape, or dicts of such arrays. Any other items are returned as a list."""
    if all(isinstance(item, np.ndarray | np.number | np.bool_ | int | float) for item in items):
        if len({np.shape(item) for item in items}) == 1:
            return np.array(items)
    elif all(isinstance(item, Mapping) and item and item.keys() == items[0].keys() for item in items):
        columns = {key: stack([item[key] for item in items]) for key in items[0]}
        if not any(isinstance(column, list) for column in columns.values()):
            return columns
    return list(items)


def unstack(batch: Any) -> list[Any]:
    """Split a batch into one item for each game. This is the inverse of `stack`."""
    if isinstance(batch, Mapping):
        rows = zip(*map(unstack, batch.values()), strict=True)
        return [dict(zip(batch, row, strict=True)) for row in rows]
    return list(batch)


def as_arrays(value: Any) -> Any:
    """Convert any library's arrays to NumPy's, also inside lists, tuples and dicts. Other values stay."""
    if isinstance(value, Mapping):
        return {key: as_arrays(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(as_arrays, value))
    return to_numpy(value) if hasattr(value, "__array__") and not isinstance(value, np.generic) else value


def without_empty_state(returned: Any) -> Any:
    """Take the actions from the pair `(actions, None)` of SB3's `predict`. Other values are unchanged."""
    if isinstance(returned, tuple) and len(returned) == 2:
        actions, state = returned
        if state is None and hasattr(actions, "shape"):
            return actions
    return returned
