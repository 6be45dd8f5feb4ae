"""The `"menu"` observation: a few features of each listed move. `features.menu` defines its layout."""

import numpy as np

from ...engine.compiler import dtype_of, inline
from ...engine.compiler.intrinsics import unsigned
from ...features import menu
from ...features.declarations import Floats
from ...features.menu_rows import MenuScratch, describe_row
from ..episode import Episode, Setup
from ..menu import menu_move
from .interface import Bounds, Observation

_MENU_ROW = len(menu.ROW_NAMES)


def _menu_bounds(setup: Setup) -> Bounds:
    return -float(menu.LIMIT), np.full(setup.menu_size * _MENU_ROW + len(menu.CONTEXT_NAMES), menu.LIMIT)


def _is_menu(given: Floats) -> bool:
    """Whether every boolean feature has one of its two possible values."""
    return bool(np.isin(menu.split_menu(given).rows[..., : menu.ROW_FLAGS], (0, float(menu.ROW_SCALE))).all())


@inline
def _scale(numbers: Floats, scale: np.float32) -> None:
    for index in range(len(numbers)):
        numbers[index] = min(max(numbers[index] * scale, -menu.LIMIT), menu.LIMIT)


@inline
def _write_menu(setup: Setup, episode: Episode, scratch: MenuScratch, vector: Floats) -> None:
    listed = episode.menu.count * _MENU_ROW
    end = setup.menu_size * _MENU_ROW
    context = vector[end:]
    rows = vector[:end].view(menu.ROW)
    menu.describe_menu_context(setup.rules, episode.position, episode.history.count, scratch, context)
    for row in range(episode.menu.count):
        describe_row(setup.rules, episode.position, menu_move(episode.menu, row), scratch, rows[row])
    _scale(context, menu.CONTEXT_SCALE)
    _scale(vector[:listed], menu.ROW_SCALE)
    for index in range(listed, end if listed else 0):
        vector[unsigned(index)] = vector[unsigned(index - listed)]


MENU = Observation(_menu_bounds, _write_menu, _is_menu, dtype_of(MenuScratch), menu.MENU_SIZE)
