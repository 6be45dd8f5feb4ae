"""One step of one game, with its autoreset. The CPU and the GPU both run `step_game`.

The functions here write only the entries of an observation and a mask that are not zero. The caller clears
both arrays first: the CPU one row at a time, and the GPU all rows in one pass.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..engine.compiler import inline
from ..engine.compiler.intrinsics import fill_bytes, unsigned
from ..engine.position import foundation_cards, is_won
from .deal_pool import DealPool, draw_deal
from .episode import Episode, Setup, begin_deal, give_up, is_over, take_action, update_mask
from .observations.interface import Writer

# The modes of a step. The first three are Gymnasium's autoreset modes.
NEXT_STEP = 0  # A game that is over ignores its action, and is reset.
SAME_STEP = 1  # A game that ends is written to the final buffers, and is reset at once.
NO_RESET = 2  # A game that is over stays over, with a reward of 0.
OBSERVE = 3  # No game changes.

Integers: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
Masks: TypeAlias = NDArray[np.int8]


class StepBuffers(NamedTuple):
    """The output arrays of a step, with one row for each game. For games on a GPU, they are tensors."""

    observations: NDArray[Any]
    masks: Masks
    rewards: NDArray[np.floating]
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
def step_game(
    write: Writer,
    setup: Setup,
    pool: DealPool,
    mode: int,
    episode: Episode,
    action: int,
    scratch: Any,
    row: int,
    buffers: StepBuffers,
    final: StepBuffers,
) -> None:
    """Play `action`, and write the results into `row` of `buffers`. Only `SAME_STEP` writes to `final`."""
    was_over = is_over(episode)
    if mode != OBSERVE and not was_over:
        if take_action(setup, episode, action):
            update_mask(setup, episode, True)
        if episode.idle_steps >= setup.patience:
            give_up(episode)
    elif mode == NEXT_STEP:
        begin_deal(setup, episode, draw_deal(pool, episode))
    elif mode == NO_RESET:
        episode.reward = 0.0
        episode.illegal_action = False

    buffers.rewards[row] = episode.reward
    buffers.terminated[row] = episode.terminated
    buffers.truncated[row] = episode.truncated
    if mode == SAME_STEP and is_over(episode):
        clear_row(final, row)
        _write_position(write, setup, episode, scratch, row, final)
        begin_deal(setup, episode, draw_deal(pool, episode))
    _write_position(write, setup, episode, scratch, row, buffers)


@inline
def clear_row(buffers: StepBuffers, row: int) -> None:
    fill_bytes(buffers.observations[row], 0)
    fill_bytes(buffers.masks[row], 0)


@inline
def write_mask(setup: Setup, episode: Episode, mask: Masks) -> None:
    if setup.menu_size:
        fill_bytes(mask[: episode.menu.count], 1)
    else:
        for index in range(episode.allowed_count):
            mask[unsigned(setup.rules.action_of_move[unsigned(episode.allowed[index])])] = 1


@inline
def _write_position(
    write: Writer, setup: Setup, episode: Episode, scratch: Any, row: int, buffers: StepBuffers
) -> None:
    """Write the observation and the info."""
    write(setup, episode, scratch, buffers.observations[row])
    write_mask(setup, episode, buffers.masks[row])
    buffers.deal[row] = episode.deal
    buffers.foundation_cards[row] = foundation_cards(setup.rules, episode.position)
    buffers.is_success[row] = is_won(episode.position)
    buffers.illegal_action[row] = episode.illegal_action
