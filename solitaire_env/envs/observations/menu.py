"""The `"menu"` observation: the moves of the episode's menu, in the numbers of `features.menu`."""

import numpy as np
from gymnasium.spaces import Box

from ...engine.compiler import inline
from ...engine.compiler.intrinsics import unsigned
from ...features.measures import Floats
from ...features.menu import (
    CONTEXT_NAMES,
    LIMIT,
    ROW_FLAGS,
    ROW_NAMES,
    describe_context,
    describe_row,
    split_menu,
)
from ..episode import Episode, Setup
from ..menu import menu_move
from .kind import Observation

_ROW = len(ROW_NAMES)


def space(setup: Setup) -> Box:
    return Box(-LIMIT, LIMIT, (int(setup.menu_size) * _ROW + len(CONTEXT_NAMES),), np.float32)


def is_genuine(given: Floats) -> bool:
    """A flag is either off or on."""
    return bool(np.isin(split_menu(given).rows[..., :ROW_FLAGS], (0, 1)).all())


@inline
def write(setup: Setup, episode: Episode, vector: Floats) -> None:
    listed, end = episode.menu.count * _ROW, setup.menu_size * _ROW
    vector.fill(0)
    describe_context(setup.rules, episode.position, episode.history.count, episode.scratch, vector[end:])
    for row in range(episode.menu.count):
        move = menu_move(episode.menu, row)
        describe_row(setup.rules, episode.position, move, episode.scratch, vector[row * _ROW :])
    for index in range(listed, end if listed else 0):
        vector[unsigned(index)] = vector[unsigned(index - listed)]
    for index in range(len(vector)):
        vector[index] = min(max(vector[index], -LIMIT), LIMIT)


MENU = Observation(space, write, is_genuine)
