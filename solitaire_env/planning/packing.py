"""The compact `State` record, and its conversion to and from an episode.

Histories differ in length, so the histories of many states are concatenated in one array of keys.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..core.episode import Episode, Setup, resume
from ..core.history import REMEMBERED
from ..engine.cards import MAX_CARDS, SUITS
from ..engine.compiler import Records, dtype_of, inline, kernel, member
from ..engine.compiler.intrinsics import copy_bytes, fill_bytes, unsigned
from ..engine.deals import Cards
from ..engine.moves import PILES
from ..engine.play import refresh
from ..engine.position import Small

Keys: TypeAlias = NDArray[np.uint64]


class State:
    deal: int = member(np.int64)
    first_key: int = member(np.int64)  # the index of its history in the array of keys
    history_count: int = member(np.int64)
    cards: Cards = member(np.int8, MAX_CARDS)  # the piles first; the stock at its indices in the deck
    starts: Small = member(np.int8, PILES + 1)
    foundations: Small = member(np.int8, len(SUITS), 2)
    stock_size: int = member(np.int8)
    last_up: int = member(np.int8)
    terminated: bool = member(np.bool_)
    filled: bool = member(np.bool_)


STATE = dtype_of(State)


@inline
def key_count(state: State) -> int:
    return min(state.history_count, REMEMBERED)


@kernel
def pack(episode: Episode, state: State, keys: Keys, first_key: int) -> int:
    """Store an episode in `state`, and its history in `keys` at `first_key`. Returns the next free index."""
    position = episode.position
    state.deal = episode.deal
    state.first_key = first_key
    state.history_count = episode.history.count
    copy_bytes(episode.deck, 0, state.cards, 0, MAX_CARDS)
    copy_bytes(position.cards, 0, state.cards, 0, position.starts[PILES])
    copy_bytes(position.starts, 0, state.starts, 0, PILES + 1)
    for suit in range(len(SUITS)):
        copy_bytes(position.foundations[suit], 0, state.foundations[suit], 0, 2)
    state.stock_size = position.stock_size
    state.last_up = position.last_up
    state.terminated = episode.terminated
    state.filled = True
    for index in range(key_count(state)):
        keys[unsigned(first_key + index)] = episode.history.keys[index]
    return first_key + key_count(state)


@kernel
def unpack(setup: Setup, state: State, keys: Keys, episode: Episode) -> None:
    """Restore `episode` from a state, with a step count of zero."""
    position = episode.position
    history = episode.history
    episode.deal = state.deal
    history.count = state.history_count
    copy_bytes(state.cards, 0, episode.deck, 0, MAX_CARDS)
    fill_bytes(position.cards, 0)
    copy_bytes(state.cards, 0, position.cards, 0, state.starts[PILES])
    copy_bytes(state.starts, 0, position.starts, 0, PILES + 1)
    for suit in range(len(SUITS)):
        copy_bytes(state.foundations[suit], 0, position.foundations[suit], 0, 2)
    position.stock_size = state.stock_size
    position.last_up = state.last_up
    first_key = state.first_key
    for index in range(key_count(state)):
        key = keys[unsigned(first_key + index)]
        history.keys[index] = key
        history.tags[index] = np.int16(key)
    refresh(setup.rules, position)
    resume(setup, episode, False)


@kernel
def pack_all(episodes: Records, states: Records, keys: Keys) -> None:
    used = 0
    for slot in range(len(episodes)):
        used = pack(episodes[slot], states[slot], keys, used)


@kernel
def unpack_all(setups: Records, states: Records, keys: Keys, episodes: Records) -> None:
    for row in range(len(states)):
        unpack(setups[0], states[row], keys, episodes[row])


@kernel
def count_keys(states: Records) -> int:
    total = 0
    for row in range(len(states)):
        total += key_count(states[row])
    return total


@kernel
def move_keys(states: Records, old: Keys, new: Keys, used: int) -> int:
    """Copy the states' histories into `new` from index `used`, and update the states to refer to them.

    Returns the next free index of `new`.
    """
    for row in range(len(states)):
        state = states[row]
        origin = state.first_key
        state.first_key = used
        for index in range(key_count(state)):
            new[unsigned(used + index)] = old[unsigned(origin + index)]
        used += key_count(state)
    return used
