"""The compiled loops of the `Simulator`. Each unpacks one state at a time into a scratch episode."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..board.layout import BOARD_SIZE, STOCK_CARDS, STOCK_SIZE, UNSEEN, Bytes
from ..core.episode import (
    NO_ACTION,
    begin,
    begin_deal,
    take_action,
    update_mask,
)
from ..core.observations.interface import Writer
from ..core.step import Integers, Masks, write_mask
from ..engine.cards import FOUNDATIONS, MAX_CARDS, PACK_SIZE
from ..engine.compiler import Records, inline, kernel
from ..engine.compiler.intrinsics import copy_bytes, fill_bytes
from ..engine.deals import NO_DEAL, Cards, mix, shuffle
from ..engine.position import Position, position_key
from .packing import Keys, pack, unpack

Seeds: TypeAlias = NDArray[np.uint64]


@cache
def step_kernel_for(write: Writer) -> Callable[..., tuple[int, int]]:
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


@inline
def _foundations_code(position: Position) -> np.uint64:
    """The top ranks of the eight foundations as one number, with four bits for each."""
    code = 0
    for index in range(FOUNDATIONS):
        code = code << 4 | position.foundations[index // 2, index % 2]
    return np.uint64(code)


@kernel
def hash_states(setups: Records, scratch: Records, states: Records, keys: Keys, hashes: Keys) -> None:
    """Hash the piles and the foundations. They determine the unseen cards, so the stock is not hashed."""
    for row in range(len(states)):
        unpack(setups[0], states[row], keys, scratch[0])
        position = scratch[0].position
        hashes[row] = position_key(position, True) + mix(_foundations_code(position))
