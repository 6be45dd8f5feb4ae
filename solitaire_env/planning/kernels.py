"""The compact `State` record, and the compiled loops that unpack one state at a time into a scratch episode.

Histories differ in length, so the histories of many states are concatenated in one array of keys.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..board.layout import BOARD_SIZE, STOCK_CARDS, STOCK_SIZE, UNSEEN, Bytes
from ..core.episode import (
    NO_ACTION,
    REMEMBERED,
    Episode,
    Setup,
    begin,
    begin_deal,
    resume,
    take_action,
    update_mask,
)
from ..core.observations.interface import Writer
from ..core.step import Integers, Masks, write_mask
from ..engine.cards import FOUNDATIONS, MAX_CARDS, PACK_SIZE, SUITS
from ..engine.compiler import Records, dtype_of, inline, kernel, member
from ..engine.compiler.intrinsics import copy_bytes, fill_bytes, unsigned
from ..engine.deals import NO_DEAL, Cards, mix, shuffle
from ..engine.moves import PILES
from ..engine.play import refresh
from ..engine.position import Small, position_key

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
        key = history.keys[index] = keys[unsigned(first_key + index)]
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


Seeds: TypeAlias = NDArray[np.uint64]


@cache
def stepper_for(write: Writer) -> Callable[..., tuple[int, int]]:
    """Create the step kernel for one type of observation, whose `write` function it inlines."""

    @kernel
    def step_states(
        setups: Records,
        scratch: Records,
        observation_scratch: Records,
        states: Records,
        keys: Keys,
        actions: Integers,
        new_states: Records,
        new_keys: Keys,
        observations: NDArray[Any],
        masks: Masks,
        rewards: NDArray[np.float64],
    ) -> tuple[int, int]:
        """Step each state. Returns the number of keys stored, and the first masked action's row or −1."""
        setup = setups[0]
        episode = scratch[0]
        used = 0
        masked = -1
        for row in range(len(states)):
            unpack(setup, states[row], keys, episode)
            if actions[row] != NO_ACTION and not episode.terminated:
                if take_action(setup, episode, actions[row]):
                    update_mask(setup, episode, True)
                elif masked < 0:
                    masked = row
            used = pack(episode, new_states[row], new_keys, used)
            fill_bytes(observations[row], 0)
            fill_bytes(masks[row], 0)
            write(setup, episode, observation_scratch[0], observations[row])
            write_mask(setup, episode, masks[row])
            rewards[row] = episode.reward
        return used, masked

    return step_states


@kernel
def deal_states(setups: Records, scratch: Records, deals: Integers, states: Records, keys: Keys) -> None:
    for row in range(len(deals)):
        begin_deal(setups[0], scratch[0], deals[row])
        pack(scratch[0], states[row], keys, row)


@inline
def _shuffle_unseen(unseen: NDArray[Any], stock: Cards, seed: np.uint64) -> None:
    """Sort the unseen cards into `stock`, so that their true order is lost, and shuffle them."""
    size = 0
    for card in range(1, PACK_SIZE + 1):
        for _ in range(unseen[card - 1]):
            stock[size] = card
            size += 1
    shuffle(stock, seed)


@kernel
def redeal_states(setups: Records, scratch: Records, states: Records, keys: Keys, seeds: Seeds) -> None:
    end = setups[0].rules.deck_size
    for row in range(len(states)):
        state = states[row]
        unpack(setups[0], state, keys, scratch[0])
        _shuffle_unseen(scratch[0].unseen, state.cards[end - state.stock_size : end], seeds[row])
        state.deal = NO_DEAL


@kernel
def guess_decks(setups: Records, boards: Bytes, seeds: Seeds, decks: Cards) -> None:
    """Write each board's stock at the end of its deck. If its order is hidden, shuffle the unseen cards."""
    end = setups[0].rules.deck_size
    for row in range(len(boards)):
        board = boards[row]
        stock = decks[row][end - board[STOCK_SIZE] : end]
        if len(board) > BOARD_SIZE:
            copy_bytes(board, STOCK_CARDS, stock, 0, len(stock))
        else:
            _shuffle_unseen(board[UNSEEN:], stock, seeds[row])


@kernel
def begin_states(
    setups: Records, scratch: Records, positions: Records, decks: Cards, states: Records, keys: Keys
) -> None:
    """Make a state of each position and deck, with no deal number and no earlier history."""
    episode = scratch[0]
    episode.deal = NO_DEAL
    for row in range(len(positions)):
        episode.position = positions[row]
        copy_bytes(decks[row], 0, episode.deck, 0, MAX_CARDS)
        begin(setups[0], episode)
        pack(episode, states[row], keys, row)


@kernel
def hash_states(setups: Records, scratch: Records, states: Records, keys: Keys, hashes: Keys) -> None:
    """Hash the piles and the foundations. They determine the unseen cards, so the stock is not hashed."""
    for row in range(len(states)):
        unpack(setups[0], states[row], keys, scratch[0])
        position = scratch[0].position
        tops = 0
        for index in range(FOUNDATIONS):
            tops = tops << 4 | position.foundations[index // 2, index % 2]
        hashes[row] = position_key(position, True) + mix(np.uint64(tops))
