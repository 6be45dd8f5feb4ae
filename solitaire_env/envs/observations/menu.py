"""The `"menu"` observation: the features (see `features.menu`) of each move in the episode's menu."""

import numpy as np
from gymnasium.spaces import Box

from ...engine.compiler import inline
from ...engine.compiler.intrinsics import fill_bytes, unsigned
from ...features.measures import Floats
from ...features.menu import (
    CONTEXT_NAMES,
    CONTEXT_SCALE,
    LIMIT,
    ROW,
    ROW_FLAGS,
    ROW_NAMES,
    ROW_SCALE,
    split_menu,
)
from ...features.menu_context import describe_context
from ...features.menu_rows import describe_row
from ..episode import Episode, Setup
from ..menu import menu_move
from .kind import Observation

_ROW = len(ROW_NAMES)


def space(setup: Setup) -> Box:
    return Box(-LIMIT, LIMIT, (int(setup.menu_size) * _ROW + len(CONTEXT_NAMES),), np.float32)


def is_genuine(given: Floats) -> bool:
    """Whether every boolean feature has one of its two possible values."""
    return bool(np.isin(split_menu(given).rows[..., :ROW_FLAGS], (0, float(ROW_SCALE))).all())


@inline
def _scale(numbers: Floats, scale: np.float32) -> None:
    for index in range(len(numbers)):
        numbers[index] = min(max(numbers[index] * scale, -LIMIT), LIMIT)


@inline
def write(setup: Setup, episode: Episode, vector: Floats) -> None:
    listed = episode.menu.count * _ROW
    end = setup.menu_size * _ROW
    context = vector[end:]
    rows = vector[:end].view(ROW)
    fill_bytes(vector, 0)
    describe_context(setup.rules, episode.position, episode.history.count, episode.scratch, context)
    for row in range(episode.menu.count):
        describe_row(setup.rules, episode.position, menu_move(episode.menu, row), episode.scratch, rows[row])
    _scale(context, CONTEXT_SCALE)
    _scale(vector[:listed], ROW_SCALE)
    for index in range(listed, end if listed else 0):
        vector[unsigned(index)] = vector[unsigned(index - listed)]


MENU = Observation(space, write, is_genuine)
