"""Ray and joblib unpickle arrays over shared, read-only memory, which a kernel would write to regardless."""

from typing import Any

import numpy as np


class OwnsMemory:
    """A base for classes that write to their arrays: unpickling gives each object its own copies."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: _owned(value) for name, value in state.items()})


def _owned(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return np.array(value)
    if isinstance(value, tuple) and any(isinstance(item, np.ndarray) for item in value):
        return getattr(value, "_make", tuple)(map(_owned, value))
    return value
