"""The `"menu"` observation: the features (see `features.menu`) of each move in the episode's menu."""

import numpy as np

from ...engine.compiler import dtype_of, inline
from ...engine.compiler.intrinsics import unsigned
from ...features.declarations import Floats
from ...features.menu import (
    CONTEXT_NAMES,
    CONTEXT_SCALE,
    LIMIT,
    MENU_SIZE,
    ROW,
    ROW_FLAGS,
    ROW_NAMES,
    ROW_SCALE,
    describe_context,
    split_menu,
)
from ...features.menu_rows import MenuScratch, describe_row
from ..episode import Episode, Setup
from ..menu import menu_move
from .kind import Bounds, Observation

_ROW = len(ROW_NAMES)


def bounds(setup: Setup) -> Bounds:
    return -float(LIMIT), np.full(setup.menu_size * _ROW + len(CONTEXT_NAMES), LIMIT)


def is_genuine(given: Floats) -> bool:
    """Whether every boolean feature has one of its two possible values."""
    return bool(np.isin(split_menu(given).rows[..., :ROW_FLAGS], (0, float(ROW_SCALE))).all())


@inline
def _scale(numbers: Floats, scale: np.float32) -> None:
    for index in range(len(numbers)):
        numbers[index] = min(max(numbers[index] * scale, -LIMIT), LIMIT)


@inline
def write(setup: Setup, episode: Episode, scratch: MenuScratch, vector: Floats) -> None:
    listed = episode.menu.count * _ROW
    end = setup.menu_size * _ROW
    context = vector[end:]
    rows = vector[:end].view(ROW)
    describe_context(setup.rules, episode.position, episode.history.count, scratch, context)
    for row in range(episode.menu.count):
        describe_row(setup.rules, episode.position, menu_move(episode.menu, row), scratch, rows[row])
    _scale(context, CONTEXT_SCALE)
    _scale(vector[:listed], ROW_SCALE)
    for index in range(listed, end if listed else 0):
        vector[unsigned(index)] = vector[unsigned(index - listed)]


MENU = Observation(bounds, write, is_genuine, dtype_of(MenuScratch), MENU_SIZE)
