"""The `"features"` observation: the inputs of the `ppo` agent for each move in the episode's menu."""

import numpy as np

from ...engine.compiler import dtype_of, inline, member
from ...engine.compiler.intrinsics import unsigned
from ...features.declarations import Floats
from ...features.dense import (
    EXTENDED,
    OWN_MOVE_NAMES,
    POSITION_NAMES,
    DenseScratch,
    columns_of,
    split_features,
)
from ...features.dense_rows import describe_move, describe_position
from ...features.measures import ColumnCache, new_column_cache
from ...features.summary import summarise
from ..episode import Episode, Setup
from ..menu import menu_move
from .kind import Bounds, Observation

LIMIT = 100
"""No feature of any position has a larger magnitude. Most are between −3 and 3."""

_MOVE = len(OWN_MOVE_NAMES)
_POSITION = len(POSITION_NAMES)
# A move's own columns are the first columns of its row, apart from a gap that holds the context.
_OWN = columns_of(EXTENDED).own
_GAP_START = int(columns_of(EXTENDED).shared[0])
_GAP = int(_OWN[_GAP_START]) - _GAP_START
_DEAL = OWN_MOVE_NAMES.index("move.deal")


class _Scratch:
    rows: DenseScratch = member(dtype_of(DenseScratch))
    cache: ColumnCache = member(new_column_cache(0).dtype, 64)


def bounds(setup: Setup) -> Bounds:
    return -LIMIT, np.full(setup.menu_size * _MOVE + _POSITION, LIMIT, np.float32)


def is_genuine(given: Floats) -> bool:
    """Whether the flag that marks the deal move is 0 or 1 in every row."""
    return bool(np.isin(split_features(given).moves[..., _DEAL], (0, 1)).all())


@inline
def write(setup: Setup, episode: Episode, scratch: _Scratch, vector: Floats) -> None:
    rules, position, rows = setup.rules, episode.position, scratch.rows
    summarise(rules, position, True, scratch.cache, rows.position, rows.summary)
    describe_position(rules, position, rows.summary, rows.position_row)
    _copy(rows.position_row.values, 0, vector, setup.menu_size * _MOVE, _POSITION)
    for row in range(episode.menu.count):
        move = menu_move(episode.menu, row)
        describe_move(rules, position, move, True, rows.summary, scratch.cache, rows.position, rows.move_row)
        values = rows.move_row.values
        _copy(values, 0, vector, row * _MOVE, _GAP_START)
        _copy(values, _GAP_START + _GAP, vector, row * _MOVE + _GAP_START, _MOVE - _GAP_START)


@inline
def _copy(origin: Floats, start: int, target: Floats, at: int, count: int) -> None:
    """Copy floats. On a GPU, `copy_bytes` would move them one byte at a time."""
    for index in range(count):
        target[unsigned(at + index)] = origin[unsigned(start + index)]


FEATURES = Observation(bounds, write, is_genuine, dtype_of(_Scratch), menu_size=16)
