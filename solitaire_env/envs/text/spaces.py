"""The spaces of prompts and replies."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Text, unflatten
from gymnasium.vector.utils import read_from_shared_memory

from .prompt import MAX_PROMPT_LENGTH
from .reply import MAX_REPLY_LENGTH

_PRINTABLE_ASCII = "\n" + "".join(map(chr, range(ord(" "), ord("~") + 1)))
_LONGEST_SAMPLE = 100


class PromptSpace(Text):
    """Lines of printable ASCII."""

    def __init__(self) -> None:
        super().__init__(MAX_PROMPT_LENGTH, charset=_PRINTABLE_ASCII)


class ReplySpace(Text):
    """Every string up to the length limit, whatever its characters. Samples are short and printable."""

    def __init__(self) -> None:
        super().__init__(MAX_REPLY_LENGTH, min_length=0, charset=_PRINTABLE_ASCII)

    def contains(self, x: Any) -> bool:
        return isinstance(x, str) and len(x) <= self.max_length

    def sample(self, mask: Any = None, probability: Any = None) -> str:
        if mask is None and probability is None:
            mask = (self.np_random.integers(_LONGEST_SAMPLE + 1), None)
        return super().sample(mask, probability)


class _SharedPrompts(Sequence[str], tuple[str, ...]):  # type: ignore[metaclass, misc]
    """The prompts that the workers of an `AsyncVectorEnv` wrote last. A copy is a plain tuple of them.

    `AsyncVectorEnv` reads its shared memory once, and expects a view that follows later writes. For a plain
    `Text` space it gets strings, so it would return the memory's first contents at every step. With
    `copy=False` it returns the view itself, which must be a tuple to be in the batch's space.
    """

    def __new__(cls, *_: Any, **__: Any) -> "_SharedPrompts":
        return tuple.__new__(cls)  # type: ignore[type-var]

    def __init__(self, space: PromptSpace, shared_memory: Any, n: int = 1) -> None:
        self._space = space
        self._rows = np.frombuffer(shared_memory.get_obj(), np.int32).reshape(n, space.max_length)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return tuple(self[row] for row in range(len(self))[index])
        row = self._rows[index]
        return unflatten(self._space, row[row < len(self._space.character_set)])

    def __eq__(self, other: object) -> bool:
        return bool(self[:] == other)

    def __ne__(self, other: object) -> bool:
        return bool(self[:] != other)

    def __add__(self, other: Any) -> Any:
        return self[:] + other

    def __radd__(self, other: Any) -> Any:
        return other + self[:]

    def __repr__(self) -> str:
        return repr(self[:])

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (self[:],)


read_from_shared_memory.register(PromptSpace, _SharedPrompts)  # type: ignore[arg-type]
