"""`States`: games in progress, held by the user."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..engine.checks import MAX_LISTED, InputError, check_integer
from ..engine.compiler import Records
from ..engine.rules import Rules, describe_rules
from ..unpickling import Restorable
from .history import REMEMBERED
from .options import EnvOptions
from .packing import STATE, Keys, count_keys, move_keys, pack_all

_OPAQUE = np.dtype((np.void, STATE.itemsize))  # NumPy copies these many times faster than records


class Kind(NamedTuple):
    """What states must share to be mixed: the rules, and the options that give a history its meaning."""

    rules: Rules
    allow_repeats: bool
    perfect_information: bool

    @staticmethod
    def of(rules: Rules, options: EnvOptions) -> "Kind":
        return Kind(rules, options.allow_repeats, options.perfect_information)

    def __str__(self) -> str:
        flags = f"allow_repeats={self.allow_repeats}, perfect_information={self.perfect_information}"
        return f"{describe_rules(self.rules)} with {flags}"


class States(Restorable):
    """A one-dimensional array of games in progress, each with the history behind its mask.

    They come from a `Simulator` or an env's `states`. Indexing by integer, slice, list or mask gives new
    `States`, never a view, and assignment copies too.

    Args:
        size: `States(size)` is a pool of so many slots, to be filled by assignment.
    """

    def __init__(self, size: int) -> None:
        self._kind: Kind | None = None
        self._slots = np.zeros(check_integer("size", size, 0, MAX_LISTED), _OPAQUE)
        self._keys: Keys = np.empty(0, np.uint64)
        self._used = 0

    @staticmethod
    def concatenate(parts: Iterable["States"]) -> "States":
        """All of `parts`, one after the other."""
        parts = [_check_type(part) for part in parts]
        whole, start = States(sum(map(len, parts))), 0
        whole._keys = np.empty(sum(count_keys(part._records) for part in parts), np.uint64)
        for part in parts:
            whole[start : start + len(part)] = part
            start += len(part)
        return whole

    @property
    def nbytes(self) -> int:
        """The memory that these states take."""
        return self._slots.nbytes + self._keys.nbytes

    def __len__(self) -> int:
        return len(self._slots)

    def __getitem__(self, index: Any) -> "States":
        chosen = self._slots[_check_index(index)]
        records = (chosen if chosen.base is None else chosen.copy()).view(STATE)
        keys = np.empty(count_keys(records), np.uint64)
        move_keys(records, self._keys, keys, 0)
        return states_of(self._kind, records, keys)

    def __setitem__(self, index: Any, states: "States") -> None:
        index, kind = _check_index(index), _common_kind(self._kind, _check_type(states)._kind)
        if len(states) not in (1, places := len(self._slots[index])):
            raise InputError(f"cannot put {len(states):,} states into {places:,} slots")
        new, keys = states._slots.copy(), states._keys
        self._make_room(count_keys(new.view(STATE)))
        self._used = move_keys(new.view(STATE), keys, self._keys, self._used)
        self._slots[index], self._kind = new, kind

    def __iter__(self) -> Iterator["States"]:
        return (self[row] for row in range(len(self)))

    def __copy__(self) -> "States":
        return self[:]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self[:])  # without the spare room

    def __repr__(self) -> str:
        return f"<States: {len(self):,}{f' of {self._kind}' if self._kind else ' empty slots'}>"

    @property
    def _records(self) -> Records:
        return self._slots.view(STATE)

    def _make_room(self, count: int) -> None:
        """Histories are only ever appended. When there is no room, those still in use move to more."""
        if self._used + count > len(self._keys):
            needed = count_keys(self._records) + count
            keys = np.empty(needed + max(needed, len(self)) // 2, np.uint64)
            self._used, self._keys = move_keys(self._records, self._keys, keys, 0), keys


def states_of(kind: Kind | None, records: Records, keys: Keys) -> States:
    """States that take over these arrays."""
    states = States.__new__(States)
    states._kind, states._slots, states._keys, states._used = kind, records.view(_OPAQUE), keys, len(keys)
    return states


def pack_episodes(kind: Kind, episodes: Records) -> States:
    records = np.zeros(len(episodes), STATE)
    keys = np.empty(np.minimum(episodes["history"]["count"], REMEMBERED).sum(), np.uint64)
    pack_all(episodes, records, keys)
    return states_of(kind, records, keys)


def state_arrays(kind: Kind, states: object) -> tuple[Records, Keys]:
    """The arrays of a user's states, provided that kernels made for `kind` may read them."""
    states = _check_type(states)
    _common_kind(kind, states._kind)
    records = states._records
    if not records["filled"].all():
        raise InputError(f"slot {records['filled'].argmin()} of these states was never filled")
    return records, states._keys


def _check_type(states: object) -> States:
    if not isinstance(states, States):
        raise InputError(f"expected States, from a Simulator or an env's states, not {type(states).__name__}")
    return states


def _common_kind(ours: Kind | None, theirs: Kind | None) -> Kind | None:
    if ours and theirs and ours != theirs:
        raise InputError(f"these states are of {theirs}, not {ours}")
    return ours or theirs


def _check_index(index: Any) -> Any:
    """An index that picks a one-dimensional array."""
    if isinstance(index, slice):
        return index
    rows = np.asarray(index)
    if isinstance(index, tuple) or rows.ndim > 1 or (rows.ndim == 0 and rows.dtype.kind not in "iu"):
        raise IndexError("states are indexed by an integer, a slice, a list of integers or a mask")
    return np.atleast_1d(rows) if rows.size else np.zeros(0, np.int64)
