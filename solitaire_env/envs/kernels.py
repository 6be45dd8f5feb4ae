"""The compiled loops over a batch of episodes."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..engine.compiler import Records, inline, kernel
from ..engine.compiler.intrinsics import BLOCK, CACHE_LINE, fill_bytes, prefetch, unsigned
from ..engine.deals import NO_DEAL
from ..engine.position import POSITION, foundation_cards, is_won
from .episode import Episode, Setup, begin_deal, is_allowed, is_over, move_for, take_action, update_mask
from .history import REMEMBERED
from .pool import Pool, draw_deal

NO_ACTION = -1

# A large batch does not fit in the CPU cache, so the step loop prefetches this many bytes of the next games.
_EPISODE_HEAD = POSITION.itemsize + 2 * CACHE_LINE  # up to the first allowed moves
_SOME_TAGS = 2 * BLOCK + CACHE_LINE
_ALL_TAGS = 2 * REMEMBERED + CACHE_LINE

Integers: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
Masks: TypeAlias = NDArray[np.int8]
Scalars: TypeAlias = tuple[float, bool, int, int, bool, bool, int]


class StepBuffers(NamedTuple):
    """The output arrays of a step, with one row for each game."""

    observations: NDArray[Any]
    masks: Masks
    rewards: NDArray[np.float64]
    terminated: Flags
    truncated: Flags
    deal: Integers
    foundation_cards: Integers
    is_success: Flags
    illegal_action: Flags

    def info(self) -> dict[str, NDArray[Any]]:
        return {
            "action_mask": self.masks,
            "deal": self.deal,
            "foundation_cards": self.foundation_cards,
            "is_success": self.is_success,
            "illegal_action": self.illegal_action,
        }


@inline
def write_mask(setup: Setup, episode: Episode, mask: Masks) -> None:
    fill_bytes(mask, 0)
    if setup.menu_size:
        fill_bytes(mask[: episode.menu.count], 1)
    else:
        for index in range(episode.allowed_count):
            mask[unsigned(setup.rules.action_of_move[unsigned(episode.allowed[index])])] = 1


@inline
def _table_action(setup: Setup, episode: Episode, action: int) -> int:
    """The index in the full action table of the move that `action` selects in the current position."""
    if action == NO_ACTION or episode.terminated:
        return NO_ACTION
    return int(np.int64(setup.rules.action_of_move[move_for(setup, episode, action)]))


@inline
def _write_rest(setup: Setup, episode: Episode, buffers: StepBuffers, row: int) -> None:
    """Write all outputs of one game except its observation."""
    if buffers.masks.shape[1]:
        write_mask(setup, episode, buffers.masks[row])
    buffers.rewards[row] = episode.reward
    buffers.terminated[row] = episode.terminated
    buffers.truncated[row] = episode.truncated
    buffers.deal[row] = episode.deal
    buffers.foundation_cards[row] = foundation_cards(setup.rules, episode.position)
    buffers.is_success[row] = is_won(episode.position)
    buffers.illegal_action[row] = episode.illegal_action


@inline
def _prefetch_history(episode: Episode) -> None:
    prefetch(episode.history, _SOME_TAGS)
    if episode.position.stock_size == 0:  # Histories grow long once the stock is empty.
        prefetch(episode.history, _ALL_TAGS)


class Kernels(NamedTuple):
    step_games: Callable[[Records, Records, Pool, Integers, StepBuffers, int, int], None]
    step_game: Callable[[Records, Records, int, NDArray[Any], Masks], Scalars]
    observe_games: Callable[[Records, Records, Integers, StepBuffers], None]


@cache
def kernels_for(write: Callable[[Setup, Episode, NDArray[Any]], None]) -> Kernels:
    """Create the kernels for one type of observation, whose `write` function they inline."""

    @kernel
    def step_games(
        setups: Records,
        episodes: Records,
        pool: Pool,
        actions: Integers,
        buffers: StepBuffers,
        start: int,
        end: int,
    ) -> None:
        """Step the games in slots `start` to `end` − 1. A game that is over is reset instead."""
        setup = setups[0]
        for slot in range(start, end):
            episode = episodes[slot]
            if is_over(episode):
                begin_deal(setup, episode, draw_deal(pool, episode))
            elif take_action(setup, episode, actions[slot]):
                _prefetch_history(episodes[min(slot + 1, end - 1)])
                update_mask(setup, episode, True)
            prefetch(episodes[min(slot + 2, end - 1)], _EPISODE_HEAD)
            write(setup, episode, buffers.observations[unsigned(slot)])
            _write_rest(setup, episode, buffers, unsigned(slot))

    @kernel
    def step_game(
        setups: Records, episodes: Records, action: int, observation: NDArray[Any], mask: Masks
    ) -> Scalars:
        """Step the first game, and return its scalar outputs. Allocating arrays for them would be slower."""
        setup = setups[0]
        episode = episodes[0]
        played = _table_action(setup, episode, action)
        if played != NO_ACTION and take_action(setup, episode, action):
            update_mask(setup, episode, True)
        write(setup, episode, observation)
        write_mask(setup, episode, mask)
        cards = foundation_cards(setup.rules, episode.position)
        won = is_won(episode.position)
        return episode.reward, episode.terminated, episode.deal, cards, won, episode.illegal_action, played

    @kernel
    def observe_games(setups: Records, episodes: Records, slots: Integers, buffers: StepBuffers) -> None:
        for slot in slots:
            write(setups[0], episodes[slot], buffers.observations[slot])
            _write_rest(setups[0], episodes[slot], buffers, slot)

    return Kernels(step_games, step_game, observe_games)


@kernel
def deal_games(setups: Records, episodes: Records, pool: Pool, slots: Integers, deals: Integers) -> None:
    """Start a numbered deal in each of `slots`. For `NO_DEAL`, the slot draws a number from the pool."""
    for index, slot in enumerate(slots):
        deal = draw_deal(pool, episodes[slot]) if deals[index] == NO_DEAL else deals[index]
        begin_deal(setups[0], episodes[slot], deal)


@kernel
def write_masks(setups: Records, episodes: Records, masks: Masks) -> None:
    for slot in range(len(episodes)):
        write_mask(setups[0], episodes[slot], masks[slot])


@kernel
def first_masked(setups: Records, episodes: Records, actions: Integers) -> int:
    """The slot of the first unfinished game whose mask does not allow its action, or −1 if there is none."""
    for slot in range(len(episodes)):
        episode = episodes[slot]
        if not is_over(episode) and not is_allowed(episode, move_for(setups[0], episode, actions[slot])):
            return slot
    return -1


@kernel
def find_table_actions(setups: Records, episodes: Records, actions: Integers, found: Integers) -> None:
    for slot in range(len(episodes)):
        found[slot] = _table_action(setups[0], episodes[slot], actions[slot])
