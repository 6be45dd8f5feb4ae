"""The checks that actions are in the action space and in the mask."""

import numpy as np
from numpy.typing import ArrayLike

from .core.batch import Batch
from .core.step import Integers
from .engine.checks import InputError, to_numpy
from .engine.moves import IllegalMoveError


def check_action_shape(shape: tuple[int, ...], games: int) -> None:
    if shape != (games,):
        raise InputError(f"expected actions of shape ({games},), one for each game, not {tuple(shape)}")


def check_actions(actions: ArrayLike, games: int, limit: int) -> Integers:
    """Return the actions as an int64 array. Raise unless each game has one action, from 0 to `limit` − 1."""
    given = to_numpy(actions)
    check_action_shape(given.shape, games)
    if games == 0:
        return np.zeros(0, np.int64)
    if given.dtype.kind not in "iu":
        raise InputError(f"actions must be integers, not {given.dtype}")
    checked = given.astype(np.int64)
    unsigned = checked.view(np.uint64)  # A negative action becomes huge, so one comparison is enough.
    slot = unsigned.argmax()
    if unsigned[slot] >= limit:
        raise InputError(f"action {given[slot]} for game {slot} is outside 0 to {limit - 1}")
    return checked


def check_batch_actions(batch: Batch, actions: ArrayLike) -> Integers:
    """`check_actions` for a batch. If its `on_illegal` is `"raise"`, a masked action also raises."""
    checked = check_actions(actions, len(batch), batch.action_count)
    if batch.options.on_illegal != "raise":
        return checked
    slot = batch.first_masked(checked)
    if slot >= 0:
        where = f" for game {slot}" if len(batch) > 1 else ""
        reason = refusal(batch, slot, checked[slot])
        raise IllegalMoveError(f"action {checked[slot]}{where} is masked: {reason}")
    return checked


def refusal(batch: Batch, slot: int, action: int) -> str:
    """Why the mask of the game in `slot` does not allow `action`."""
    try:
        batch.game(slot).play(batch.moves[action])
    except IllegalMoveError as error:
        return str(error)
    return f"{batch.moves[action]} returns to a position seen since the last deal"
