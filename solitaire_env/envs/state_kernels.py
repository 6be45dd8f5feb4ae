"""The compiled loops over `States`. Each unpacks one state at a time into the same episode."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..engine.cards import FOUNDATIONS, PACK_SIZE
from ..engine.compiler import YES, Records, inline, kernel
from ..engine.compiler.intrinsics import copy_bytes
from ..engine.deals import NO_DEAL, Cards, shuffle
from ..engine.keys import position_key
from ..engine.moves import COLUMNS, RESERVE
from ..engine.position import height
from ..engine.random import mix
from ..features.board import BOARD_SIZE, STOCK, UNSEEN, Bytes, read_board
from .episode import Episode, Setup, begin, begin_deal, take_action, update_mask
from .kernels import NO_ACTION, Integers, Masks, write_mask
from .packing import Keys, pack, unpack

Seeds: TypeAlias = NDArray[np.uint64]


@cache
def stepper_for(write: Callable[[Setup, Episode, NDArray[Any]], None]) -> Callable[..., tuple[int, int]]:
    """The loop that writes observations, compiled with one kind's `write` inside it."""

    @kernel
    def step_states(
        setups: Records,
        scratch: Records,
        states: Records,
        keys: Keys,
        actions: Integers,
        new_states: Records,
        new_keys: Keys,
        observations: NDArray[Any],
        masks: Masks,
        rewards: NDArray[np.float64],
    ) -> tuple[int, int]:
        """Returns how many keys it stored, and the first row whose action was masked, or −1."""
        setup, episode, used, masked = setups[0], scratch[0], 0, -1
        for row in range(len(states)):
            unpack(setup, states[row], keys, episode)
            if actions[row] != NO_ACTION and not episode.terminated:
                if take_action(setup, episode, actions[row]):
                    update_mask(setup, episode, YES)
                elif masked < 0:
                    masked = row
            used = pack(episode, new_states[row], new_keys, used)
            write(setup, episode, observations[row])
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


@inline
def _could_arise(setup: Setup, episode: Episode) -> bool:
    """Whether the pack, the stock and the reserve of a position are ones that these rules allow."""
    rules, position = setup.rules, episode.position
    cards, reserved = position.starts[-1] + position.stock_size, height(position, RESERVE)
    for index in range(FOUNDATIONS):
        cards += position.foundations[index // 2, index % 2]
    reserve_fits = reserved <= min(position.runs[RESERVE], rules.longest_move)
    return bool(
        cards == rules.deck_size
        and position.stock_size <= rules.deck_size - COLUMNS * rules.opening_rows
        and (reserved == 0 or (reserve_fits and position.stock_size <= rules.reserve_stock))
    )


@kernel
def read_states(
    setups: Records, scratch: Records, boards: Bytes, seeds: Seeds, states: Records, keys: Keys
) -> int:
    """Make a state of each checked board. Returns the first row that is not of these rules, or −1."""
    setup, episode = setups[0], scratch[0]
    episode.deal = NO_DEAL
    for row in range(len(boards)):
        board = boards[row]
        read_board(setup.rules, board, episode.position)
        if not _could_arise(setup, episode):
            return row
        stock = episode.deck[setup.rules.deck_size - episode.position.stock_size : setup.rules.deck_size]
        if len(board) > BOARD_SIZE:
            copy_bytes(board, STOCK, stock, 0, len(stock))
        else:
            _shuffle_unseen(board[UNSEEN:], stock, seeds[row])
        begin(setup, episode)
        pack(episode, states[row], keys, row)
    return -1


@kernel
def hash_states(setups: Records, scratch: Records, states: Records, keys: Keys, hashes: Keys) -> None:
    """The piles and the foundations decide which cards are unseen, so the stock needs no part."""
    for row in range(len(states)):
        unpack(setups[0], states[row], keys, scratch[0])
        position, tops = scratch[0].position, 0
        for index in range(FOUNDATIONS):
            tops = tops << 4 | position.foundations[index // 2, index % 2]
        hashes[row] = position_key(position, YES) + mix(np.uint64(tops))
