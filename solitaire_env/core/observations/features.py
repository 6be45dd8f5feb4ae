"""The `"features"` observation: the inputs of the `ppo` agent. `features.dense` defines its layout."""

import numpy as np

from ...engine.compiler import inline
from ...engine.compiler.intrinsics import local_record
from ...features import dense
from ...features.declarations import Floats, copy_floats
from ...features.dense_rows import describe_move, describe_position
from ...features.summary import SUMMARY, Summary, fill_summary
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
_DEAL_FLAG = dense.OWN_MOVE_NAMES.index("move.deal")


def _features_bounds(setup: Setup) -> Bounds:
    return -FEATURE_LIMIT, np.full(setup.menu_size * _MOVE + _POSITION, FEATURE_LIMIT, np.float32)


def _is_features(given: Floats) -> bool:
    """Whether the flag that marks the deal move is 0 or 1 in every row."""
    return bool(np.isin(dense.split_features(given).moves[..., _DEAL_FLAG], (0, 1)).all())


@inline
def _write_features(setup: Setup, episode: Episode, summary: Summary, vector: Floats) -> None:
    rules, position = setup.rules, episode.position
    position_row = local_record(dense.POSITION_ROW)
    move_row = local_record(dense.MOVE_ROW)
    fill_summary(rules, position, True, summary)
    describe_position(rules, position, summary, position_row)
    copy_floats(position_row.values, 0, vector, setup.menu_size * _MOVE, _POSITION)
    for row in range(episode.menu.count):
        describe_move(rules, position, menu_move(episode.menu, row), True, summary, move_row)
        start = row * _MOVE
        copy_floats(move_row.values, 0, vector, start, _GAP_START)
        copy_floats(move_row.values, _GAP_START + _GAP, vector, start + _GAP_START, _MOVE - _GAP_START)


FEATURES = Observation(_features_bounds, _write_features, _is_features, SUMMARY, menu_size=16)
