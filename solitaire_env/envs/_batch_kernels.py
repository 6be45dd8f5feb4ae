"""The compiled loops over a batch of episodes."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..engine._deals import NO_DEAL
from ..engine._jit import inline, kernel
from ..engine._machine import unsigned
from ..engine._position import foundation_cards, is_won
from ._board import write_board
from ._episode import (
    Episode,
    Setup,
    advance,
    begin_deal,
    fetch_ahead,
    is_offered,
    is_over,
    next_training_deal,
)
from ._onehot import write_onehot

REPORT = np.dtype(
    [
        ("reward", np.float64),
        ("deal", np.int64),
        ("foundation_cards", np.int64),
        ("terminated", np.bool_),
        ("truncated", np.bool_),
        ("is_success", np.bool_),
        ("illegal_action", np.bool_),
    ],
    align=True,
)
"""The scalars that a step returns for one game."""

NO_ACTION = -1

Records: TypeAlias = NDArray[np.void]
Integers: TypeAlias = NDArray[np.int64]
Masks: TypeAlias = NDArray[np.int8]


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
def _show(setup: Setup, episode: Episode, observation: NDArray[Any], mask: Masks, report: Any) -> None:
    _write_observation(setup, episode, observation, mask)
    report.reward = episode.reward
    report.deal = episode.deal
    report.foundation_cards = foundation_cards(setup.rules, episode.position)
    report.terminated = episode.terminated
    report.truncated = episode.truncated
    report.is_success = is_won(episode.position)
    report.illegal_action = episode.illegal_action


@kernel
def step_games(
    setups: Records,
    episodes: Records,
    actions: Integers,
    observations: NDArray[Any],
    masks: Masks,
    reports: Records,
) -> None:
    """Step every game. One that is over takes its next training deal instead."""
    setup = setups[0]
    for slot in range(len(episodes)):
        episode = episodes[slot]
        fetch_ahead(episodes[min(slot + 1, len(episodes) - 1)])
        if is_over(episode):
            begin_deal(setup, episode, next_training_deal(episode))
        else:
            advance(setup, episode, actions[slot])
        _show(setup, episode, observations[slot], masks[slot], reports[slot])


@kernel
def step_game(
    setups: Records, episodes: Records, action: int, observation: NDArray[Any], mask: Masks
) -> tuple[float, bool, int, int, bool, bool]:
    """Step the first game, and return its scalars: for one game, arrays would cost more than the step."""
    setup, episode = setups[0], episodes[0]
    if action != NO_ACTION:
        advance(setup, episode, action)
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
def show_games(
    setups: Records,
    episodes: Records,
    slots: Integers,
    observations: NDArray[Any],
    masks: Masks,
    reports: Records,
) -> None:
    for slot in slots:
        _show(setups[0], episodes[slot], observations[slot], masks[slot], reports[slot])


@kernel
def write_masks(setups: Records, episodes: Records, masks: Masks) -> None:
    for slot in range(len(episodes)):
        _write_mask(setups[0], episodes[slot], masks[slot])


@kernel
def first_masked(setups: Records, episodes: Records, actions: Integers) -> int:
    """The first game in play whose action its mask does not offer, or −1."""
    for slot in range(len(episodes)):
        if not is_over(episodes[slot]) and not is_offered(setups[0], episodes[slot], actions[slot]):
            return slot
    return -1
