"""The `"features"` observation: the inputs of the `ppo` agent. `features.dense` defines its layout."""

import numpy as np

from ...engine.compiler import dtype_of, inline, member
from ...engine.compiler.intrinsics import unsigned
from ...features import dense
from ...features.declarations import Floats
from ...features.dense_rows import describe_move, describe_position
from ...features.measures import ColumnCache, column_cache
from ...features.summary import fill_summary
from ..episode import Episode, Setup
from ..menu import menu_move
from .interface import Bounds, Observation

FEATURE_LIMIT = 100
"""No entry of a `"features"` observation has a larger magnitude. Most are between −3 and 3."""

_MOVE = len(dense.OWN_MOVE_NAMES)
_POSITION = len(dense.POSITION_NAMES)
# A move's own columns are the first columns of its row, apart from a gap that holds the context.
_OWN = dense.columns_of(dense.EXTENDED).own
_GAP_START = int(dense.columns_of(dense.EXTENDED).shared[0])
_GAP = int(_OWN[_GAP_START]) - _GAP_START
_DEAL = dense.OWN_MOVE_NAMES.index("move.deal")


class _FeatureScratch:
    rows: dense.DenseScratch = member(dtype_of(dense.DenseScratch))
    cache: ColumnCache = member(column_cache(0).dtype, 64)


def _features_bounds(setup: Setup) -> Bounds:
    return -FEATURE_LIMIT, np.full(setup.menu_size * _MOVE + _POSITION, FEATURE_LIMIT, np.float32)


def _is_features(given: Floats) -> bool:
    """Whether the flag that marks the deal move is 0 or 1 in every row."""
    return bool(np.isin(dense.split_features(given).moves[..., _DEAL], (0, 1)).all())


@inline
def _write_features(setup: Setup, episode: Episode, scratch: _FeatureScratch, vector: Floats) -> None:
    rules, position, rows = setup.rules, episode.position, scratch.rows
    fill_summary(rules, position, True, scratch.cache, rows.position, rows.summary)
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


FEATURES = Observation(_features_bounds, _write_features, _is_features, dtype_of(_FeatureScratch), 16)
