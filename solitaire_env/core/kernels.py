"""The entry points for a batch: the CPU's loops over its games, and the GPU's thread for one game."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeAlias

from numpy.typing import NDArray

from ..engine.compiler import Records, inline, kernel
from ..engine.compiler.intrinsics import BLOCK, CACHE_LINE, fill_bytes, prefetch, unsigned
from ..engine.deals import NO_DEAL
from ..engine.position import POSITION, foundation_cards, is_won
from .deal_pool import DealPool, draw_deal
from .episode import (
    NO_ACTION,
    Episode,
    begin_deal,
    is_allowed,
    is_over,
    move_for,
    take_action,
    update_mask,
)
from .history import REMEMBERED
from .observations.interface import Writer
from .step import Integers, Masks, StepBuffers, clear_row, step_game, write_mask

# A large batch does not fit in the CPU cache, so the step loop prefetches this many bytes of the next games.
_EPISODE_HEAD = POSITION.itemsize + 3 * CACHE_LINE  # up to the first allowed moves
_SOME_TAGS = 2 * BLOCK + CACHE_LINE
_ALL_TAGS = 2 * REMEMBERED + CACHE_LINE

Scalars: TypeAlias = tuple[float, bool, int, int, bool, bool]


@inline
def _prefetch_history(episode: Episode) -> None:
    prefetch(episode.history, _SOME_TAGS)
    if episode.position.stock_size == 0:  # Histories grow long once the stock is empty.
        prefetch(episode.history, _ALL_TAGS)


class Kernels(NamedTuple):
    step_games: Callable[..., None]
    step_slot: Callable[..., None]
    step_single: Callable[..., Scalars]


@cache
def kernels_for(write: Writer) -> Kernels:
    """Create the kernels for one type of observation, whose `write` function they call."""

    @kernel
    def step_games(
        setups: Records,
        pool: DealPool,
        episodes: Records,
        scratches: Records,
        mode: int,
        actions: Integers,
        buffers: StepBuffers,
        final: StepBuffers,
        start: int,
        end: int,
    ) -> None:
        """Step the games in slots `start` to `end` − 1 on the CPU. They share one scratch record."""
        for index in range(start, end):
            _prefetch_history(episodes[min(index + 1, end - 1)])
            prefetch(episodes[min(index + 2, end - 1)], _EPISODE_HEAD)
            slot = unsigned(index)
            clear_row(buffers, slot)
            episode, action = episodes[slot], actions[slot]
            step_game(write, setups[0], pool, mode, episode, action, scratches[0], slot, buffers, final)

    def step_slot(
        setups: Records,
        pool: DealPool,
        episodes: Records,
        scratches: Records,
        mode: int,
        actions: Integers,
        buffers: StepBuffers,
        final: StepBuffers,
        slot: int,
    ) -> None:
        """Step one game, in one thread of a GPU. Each game has its own scratch record."""
        episode, action = episodes[slot], actions[slot]
        step_game(write, setups[0], pool, mode, episode, action, scratches[slot], slot, buffers, final)

    @kernel
    def step_single(
        setups: Records,
        episodes: Records,
        scratches: Records,
        action: int,
        observation: NDArray[Any],
        mask: Masks,
    ) -> Scalars:
        """Step a single env, which has no autoreset. Returning its scalars is faster than filling arrays."""
        setup = setups[0]
        episode = episodes[0]
        if action != NO_ACTION and take_action(setup, episode, action):
            update_mask(setup, episode, True)
        fill_bytes(observation, 0)
        fill_bytes(mask, 0)
        write(setup, episode, scratches[0], observation)
        write_mask(setup, episode, mask)
        cards, won = foundation_cards(setup.rules, episode.position), is_won(episode.position)
        return episode.reward, episode.terminated, episode.deal, cards, won, episode.illegal_action

    return Kernels(step_games, step_slot, step_single)


@kernel
def deal_games(setups: Records, pool: DealPool, episodes: Records, deals: Integers) -> None:
    """Start a numbered deal in each episode. For `NO_DEAL`, the episode draws a number from the pool."""
    for slot in range(len(episodes)):
        deal = draw_deal(pool, episodes[slot]) if deals[slot] == NO_DEAL else deals[slot]
        begin_deal(setups[0], episodes[slot], deal)


@kernel
def write_masks(setups: Records, episodes: Records, masks: Masks) -> None:
    for slot in range(len(episodes)):
        fill_bytes(masks[slot], 0)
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
    """Write the index in the full action table of the move that each action selects."""
    setup = setups[0]
    for slot in range(len(episodes)):
        if episodes[slot].terminated:
            found[slot] = NO_ACTION
        else:
            found[slot] = setup.rules.action_of_move[move_for(setup, episodes[slot], actions[slot])]
