"""`States`: an array of saved game states."""

import threading
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..core.batch import ALL, Batch, Slots
from ..core.history import REMEMBERED
from ..core.options import EnvOptions
from ..core.step import Integers
from ..engine.checks import MAX_LISTED, InputError, check_integer, to_numpy
from ..engine.compiler import Records
from ..engine.rules import Rules, describe_rules
from ..unpickling import Restorable
from .packing import STATE, Keys, count_keys, move_keys, pack_all, unpack_all

_OPAQUE = np.dtype((np.void, STATE.itemsize))  # NumPy copies raw bytes much faster than records.


class Kind(NamedTuple):
    """The rules, and the options that affect the history. Only states of the same kind can be combined."""

    rules: Rules
    allow_repeats: bool
    perfect_information: bool

    @staticmethod
    def of(rules: Rules, options: EnvOptions) -> "Kind":
        return Kind(rules, options.allow_repeats, options.perfect_information)

    def __str__(self) -> str:
        flags = f"allow_repeats={self.allow_repeats}, perfect_information={self.perfect_information}"
        return f"{describe_rules(self.rules)} with {flags}"


class _Snapshot(NamedTuple):
    """A copy of some slots, and the shared keys that they refer to. No later assignment changes it."""

    kind: Kind | None
    records: Records
    keys: Keys


class States(Restorable):
    """A one-dimensional array of game states. Each includes the history that determines its action mask.

    States come from a `Simulator`, or from an env's `states` attribute. They support `len`, iteration and
    pickling. Indexing by an integer, a slice, a list or a boolean mask returns new `States`, never a view,
    and assignment also copies. Threads may read and assign at the same time, and an interrupted assignment
    changes either all of its slots or none. `States(size)` creates empty slots, to fill as in
    `archive[3] = state`.
    """

    # Each slot refers to its history in `_keys`. The first `_used` keys are in use and never change, so a
    # reader needs the lock only while it copies slots. The slots must be valid after every statement of an
    # assignment, because an interrupt can arrive between any two statements.

    def __init__(self, size: int) -> None:
        size = check_integer("size", size, 0, MAX_LISTED)
        self._set_arrays(None, np.zeros(size, STATE), np.empty(0, np.uint64))

    @staticmethod
    def concatenate(parts: Iterable["States"]) -> "States":
        """Copy `States` with the same rules, `allow_repeats` and `perfect_information` into one."""
        snapshots = [check_is_states(part)._snapshot() for part in parts]
        whole = States(sum(len(records) for _, records, _ in snapshots))
        whole._keys = np.empty(sum(count_keys(records) for _, records, _ in snapshots), np.uint64)
        start = 0
        for snapshot in snapshots:
            end = start + len(snapshot.records)
            whole._assign(slice(start, end), snapshot)
            start = end
        return whole

    @property
    def nbytes(self) -> int:
        """The memory that these states use, in bytes."""
        return self._slots.nbytes + self._keys.nbytes

    def __len__(self) -> int:
        return len(self._slots)

    def __getitem__(self, index: Any) -> "States":
        return states_with_own_keys(*self._snapshot(_check_index(index)))

    def __setitem__(self, index: Any, states: "States") -> None:
        self._assign(_check_index(index), check_is_states(states)._snapshot())

    def __iter__(self) -> Iterator["States"]:
        return (self[row] for row in range(len(self)))

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self) | vars(self[:])  # The copy has no spare capacity.
        del state["_lock"]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._lock = threading.RLock()

    def __repr__(self) -> str:
        if self._kind is None:
            return f"<States: {len(self):,} empty slots>"
        return f"<States: {len(self):,} of {self._kind}>"

    def _set_arrays(self, kind: Kind | None, records: Records, keys: Keys) -> None:
        self._lock = threading.RLock()  # It is reentrant so that a signal handler can save the states.
        self._kind = kind
        self._slots = records.view(_OPAQUE)
        self._keys = keys
        self._used = len(keys)

    def _snapshot(self, index: Any = slice(None)) -> _Snapshot:
        with self._lock:
            chosen = self._slots[index]
            if chosen.base is not None:  # A slice gives a view.
                chosen = chosen.copy()
            return _Snapshot(self._kind, chosen.view(STATE), self._keys)

    def _assign(self, index: Any, new: _Snapshot) -> None:
        count = count_keys(new.records)
        with self._lock:
            kind = _common_kind(self._kind, new.kind)
            slot_count = len(self._slots[index])
            if len(new.records) not in (1, slot_count):
                raise InputError(f"cannot put {len(new.records):,} states into {slot_count:,} slots")
            if self._used + count > len(self._keys):
                self._reallocate(count)
            self._used = move_keys(new.records, new.keys, self._keys, self._used)
            self._kind = kind
            self._slots[index] = new.records.view(_OPAQUE)

    def _reallocate(self, count: int) -> None:
        """Move the histories that are still in use to a new array, with capacity for `count` more keys."""
        _, records, old_keys = self._snapshot()
        needed = count_keys(records) + count
        spare = max(needed, len(self)) // 2
        keys = np.empty(needed + spare, np.uint64)
        used = move_keys(records, old_keys, keys, 0)
        vars(self).update(_slots=records.view(_OPAQUE), _keys=keys, _used=used)  # One call is atomic.


def states_of(kind: Kind | None, records: Records, keys: Keys) -> States:
    """Create `States` that own these arrays, without copying them."""
    states = States.__new__(States)
    states._set_arrays(kind, records, keys)
    return states


def states_with_own_keys(kind: Kind | None, records: Records, shared_keys: Keys) -> States:
    """Create `States` that own `records`, with a copy of the keys that the records refer to."""
    keys = np.empty(count_keys(records), np.uint64)
    move_keys(records, shared_keys, keys, 0)
    return states_of(kind, records, keys)


def save_states(batch: Batch, slots: Slots = ALL) -> States:
    """The states of a batch's games."""
    episodes = batch.read(slots)
    records = np.zeros(len(episodes), STATE)
    keys = np.empty(np.minimum(episodes["history"]["count"], REMEMBERED).sum(), np.uint64)
    pack_all(episodes, records, keys)
    return states_of(Kind.of(batch.rules, batch.options), records, keys)


def load_states(batch: Batch, slots: Integers, states: States) -> None:
    """Begin an episode in each of a batch's `slots`, from one of `states`."""
    records, keys = state_arrays(Kind.of(batch.rules, batch.options), states)
    assert len(records) == len(slots)
    with batch.edit(slots) as episodes:
        unpack_all(batch.setups, records, keys, episodes)


def state_arrays(kind: Kind, states: object) -> tuple[Records, Keys]:
    """A copy of the records of `states`, and their shared keys. Raise unless all are filled and of `kind`."""
    theirs, records, keys = check_is_states(states)._snapshot()
    _common_kind(kind, theirs)
    if not records["filled"].all():
        raise InputError(f"slot {records['filled'].argmin()} of these states was never filled")
    return records, keys


def check_is_states(states: object) -> States:
    if not isinstance(states, States):
        raise InputError(f"expected States, from a Simulator or an env's states, not {type(states).__name__}")
    return states


def _common_kind(ours: Kind | None, theirs: Kind | None) -> Kind | None:
    """The kind of two sets of states. A set that has only empty slots has the kind None."""
    if ours is None:
        return theirs
    if theirs is not None and theirs != ours:
        raise InputError(f"these states are of {theirs}, not {ours}")
    return ours


def _check_index(index: Any) -> Any:
    """Validate an index, and convert it so that it selects a one-dimensional array."""
    if isinstance(index, slice):
        return index
    rows = to_numpy(index)
    is_integer = rows.ndim == 0 and rows.dtype.kind in "iu"
    is_list = rows.ndim == 1 and not isinstance(index, tuple)
    if not is_integer and not is_list:
        raise IndexError("states are indexed by an integer, a slice, a list of integers or a mask")
    if rows.size == 0:  # NumPy makes an empty list an array of floats, which is not an index.
        return np.zeros(0, np.int64)
    return np.atleast_1d(rows)
