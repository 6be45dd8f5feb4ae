"""The `"menu"` observation: a few features of each listed move. `features.menu` defines its layout."""

import numpy as np

from ...engine.compiler import dtype_of, inline, member
from ...engine.compiler.intrinsics import clear_record, local_record
from ...features import menu
from ...features.declarations import Floats, copy_floats, record_of
from ...features.measures import ColumnCache, Measures, column_cache
from ...features.menu_rows import describe_row
from ..episode import Episode, Setup
from ..menu import menu_move
from .interface import Bounds, Observation

_MENU_ROW = len(menu.ROW_NAMES)
_MEASURES = record_of(Measures)


class _MenuScratch:
    cache: ColumnCache = member(column_cache(0).dtype, 1)


def _menu_bounds(setup: Setup) -> Bounds:
    return -float(menu.LIMIT), np.full(setup.menu_size * _MENU_ROW + len(menu.CONTEXT_NAMES), menu.LIMIT)


def _is_menu(given: Floats) -> bool:
    """Whether every boolean feature has one of its two possible values."""
    flags = menu.split_menu(given).rows[..., : menu.ROW_FLAGS]
    return bool(np.isin(flags, (0, float(menu.ROW_SCALE))).all())


@inline
def _scale(numbers: Floats, scale: np.float32) -> None:
    for index in range(len(numbers)):
        numbers[index] = min(max(numbers[index] * scale, -menu.LIMIT), menu.LIMIT)


@inline
def _write_menu(setup: Setup, episode: Episode, scratch: _MenuScratch, vector: Floats) -> None:
    rules, position = setup.rules, episode.position
    measures = local_record(_MEASURES)
    context = vector[setup.menu_size * _MENU_ROW :]
    menu.describe_menu_context(rules, position, episode.history.count, scratch.cache, measures, context)
    _scale(context, menu.CONTEXT_SCALE)
    features = local_record(menu.ROW)
    for row in range(episode.menu.count):
        clear_record(features)
        describe_row(rules, position, menu_move(episode.menu, row), measures, features)
        _scale(features.values, menu.ROW_SCALE)
        place = row
        while place < setup.menu_size:  # If there are fewer moves than rows, the moves repeat.
            copy_floats(features.values, 0, vector, place * _MENU_ROW, _MENU_ROW)
            place += episode.menu.count


MENU = Observation(_menu_bounds, _write_menu, _is_menu, dtype_of(_MenuScratch), menu_size=menu.MENU_SIZE)
