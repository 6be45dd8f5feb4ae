"""The compiled loops over a batch of episodes."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..engine._deals import NO_DEAL
from ..engine._jit import inline, kernel
from ..engine._machine import prefetch, unsigned
from ..engine._position import foundation_cards, is_won
from ._board import write_board
from ._episode import (
    Episode,
    Setup,
    begin_deal,
    is_offered,
    is_over,
    next_training_deal,
    offer_moves,
    take_action,
)
from ._onehot import write_onehot

NO_ACTION = -1

Records: TypeAlias = NDArray[np.void]
Integers: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
Masks: TypeAlias = NDArray[np.int8]


class View(NamedTuple):
    """What a batch shows of its games, one row each."""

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
def _write_mask(setup: Setup, episode: Episode, mask: Masks) -> None:
    mask.fill(0)
    for index in range(episode.offer_count):
        mask[unsigned(setup.rules.action_of_move[unsigned(episode.offers[index])])] = 1


@inline
def _write_observation(setup: Setup, episode: Episode, observation: NDArray[Any], mask: Masks) -> None:
    if observation.itemsize == 1:
        write_board(setup, episode, observation)
    else:
        write_onehot(setup, episode, observation)
    _write_mask(setup, episode, mask)


@inline
def _show(setup: Setup, episode: Episode, view: View, slot: int) -> None:
    row = unsigned(slot)
    _write_observation(setup, episode, view.observations[row], view.masks[row])
    view.rewards[row] = episode.reward
    view.terminated[row] = episode.terminated
    view.truncated[row] = episode.truncated
    view.deal[row] = episode.deal
    view.foundation_cards[row] = foundation_cards(setup.rules, episode.position)
    view.is_success[row] = is_won(episode.position)
    view.illegal_action[row] = episode.illegal_action


@inline
def _fetch_history(episode: Episode) -> None:
    """Start loading a game's tags early, since a large batch does not fit the processor's cache."""
    prefetch(episode.history, 192)
    if episode.position.stock_size == 0:  # when histories grow long
        prefetch(episode.history, 576)


@kernel
def step_games(
    setups: Records, episodes: Records, actions: Integers, view: View, start: int, end: int
) -> None:
    """Step the games from `start` up to `end`. One that is over takes its next training deal instead."""
    setup = setups[0]
    for slot in range(start, end):
        episode = episodes[slot]
        if is_over(episode):
            begin_deal(setup, episode, next_training_deal(episode))
        elif take_action(setup, episode, actions[slot]):
            _fetch_history(episodes[min(slot + 1, end - 1)])
            offer_moves(setup, episode)
        prefetch(episodes[min(slot + 2, end - 1)], 384)  # the position, up to the first offers
        _show(setup, episode, view, slot)


@kernel
def step_game(
    setups: Records, episodes: Records, action: int, observation: NDArray[Any], mask: Masks
) -> tuple[float, bool, int, int, bool, bool]:
    """Step the first game, and return its scalars: for one game, arrays would cost more than the step."""
    setup, episode = setups[0], episodes[0]
    if action != NO_ACTION and take_action(setup, episode, action):
        offer_moves(setup, episode)
    _write_observation(setup, episode, observation, mask)
    cards, won = foundation_cards(setup.rules, episode.position), is_won(episode.position)
    return episode.reward, episode.terminated, episode.deal, cards, won, episode.illegal_action


@kernel
def deal_games(setups: Records, episodes: Records, slots: Integers, deals: Integers) -> None:
    """Start a deal in each of `slots`. `NO_DEAL` stands for the slot's next training deal."""
    for index, slot in enumerate(slots):
        deal = next_training_deal(episodes[slot]) if deals[index] == NO_DEAL else deals[index]
        begin_deal(setups[0], episodes[slot], deal)


@kernel
def show_games(setups: Records, episodes: Records, slots: Integers, view: View) -> None:
    for slot in slots:
        _show(setups[0], episodes[slot], view, slot)


@kernel
def write_masks(setups: Records, episodes: Records, masks: Masks) -> None:
    for slot in range(len(episodes)):
        _write_mask(setups[0], episodes[slot], masks[slot])


@kernel
def first_outside(actions: Integers, action_count: int) -> int:
    """The first game whose action is not in the action space, or −1."""
    for slot, action in enumerate(actions):
        if not 0 <= action < action_count:
            return slot
    return -1


@kernel
def first_masked(setups: Records, episodes: Records, actions: Integers) -> int:
    """The first game in play whose action its mask does not offer, or −1."""
    for slot in range(len(episodes)):
        if not is_over(episodes[slot]) and not is_offered(setups[0], episodes[slot], actions[slot]):
            return slot
    return -1
