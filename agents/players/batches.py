"""Converting between one value for each game and the batch that an agent takes or returns."""

import reprlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env.engine.checks import to_numpy

from .agent import AgentError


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
    match returned:
        case tuple((actions, None)) if hasattr(actions, "shape"):
            return actions
    return returned


def split_actions(returned: Any, count: int, *, is_discrete: bool) -> list[Any]:
    """Convert what an agent returned to one action for each game. Only their number is checked."""
    returned = as_arrays(list(returned) if isinstance(returned, Iterator) else without_empty_state(returned))
    match returned:
        case tuple((np.ndarray(shape=(rows, *_)), extra, *_)) if rows == count and (
            is_discrete or isinstance(extra, tuple)
        ):
            raise AgentError(
                f"the agent returned a tuple of {len(returned)} items, and must return only the actions. "
                "For a recurrent state, pass the model itself, or an Agent that keeps each game's state"
            )
    try:
        actions = [] if isinstance(returned, str | bytes) else unstack(returned)
    except (TypeError, ValueError):
        actions = []
    if len(actions) != count:
        raise AgentError(
            f"for {count} games the agent returned {reprlib.repr(returned)}, and not one action for each; "
            "if it plays one game at a time, pass `batched=False`"
        )
    return [action[0] if is_discrete and _has_one_item(action) else action for action in actions]


def integer_actions(returned: Any, count: int) -> NDArray[np.int64]:
    """Convert what an agent returned to the actions of `count` games without wrappers."""
    if isinstance(returned, np.ndarray) and returned.shape == (count,) and returned.dtype.kind in "iu":
        return returned.astype(np.int64)  # This runs at every step, and most agents return such an array.
    actions = split_actions(returned, count, is_discrete=True)
    for action in actions:
        if np.asarray(action, object).ndim or np.asarray(action).dtype.kind not in "iu":
            raise AgentError(
                f"the agent returned the {type(action).__name__} {reprlib.repr(action)} for a game; an "
                "action is an integer, the index of a move in env.moves, unless a wrapper (`wrap`) reads it"
            )
    return np.array(actions).astype(np.int64)


def _has_one_item(action: Any) -> bool:
    return getattr(action, "shape", None) == (1,) or (isinstance(action, list) and len(action) == 1)
