"""The move-scoring policy's inputs for a batch: a matrix of move rows and a matrix of position rows.

`dense_rows` declares the columns. The basic feature set is the first part of the extended one. Each
call releases the GIL, so threads may work on slices of one batch.
"""

import functools
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..board.candidates import Candidates
from ..engine.compiler import Records, kernel
from ..engine.compiler.intrinsics import local_record
from ..engine.legality import Moves, move_at
from ..engine.rules import Rules, compile_rules
from .declarations import Floats, copy_floats, names_of, record_of, spans_of
from .dense_rows import MoveRow, PositionRow, describe_move, describe_position
from .menu import split_rows
from .summary import SUMMARY, fill_summary

MOVE_NAMES = names_of(MoveRow)
POSITION_NAMES = names_of(PositionRow)

_MOVE_SPANS = spans_of(MoveRow)
_POSITION_SPANS = spans_of(PositionRow)


class Widths(NamedTuple):
    """The number of features of a move, and the number of features of a position."""

    moves: int
    positions: int


BASIC = Widths(_MOVE_SPANS["moved_top"].start, _POSITION_SPANS["quiet"].start)
EXTENDED = Widths(len(MOVE_NAMES), len(POSITION_NAMES))
FeatureSet = Literal["basic", "extended"]
FEATURE_SETS: dict[FeatureSet, Widths] = {"basic": BASIC, "extended": EXTENDED}


class Columns(NamedTuple):
    """The columns of a move's row, divided by whether they differ between the moves of one position."""

    own: NDArray[np.int64]
    """The columns that depend on the move."""
    shared: NDArray[np.int64]
    """The columns that are equal for all moves of a position."""
    in_position: NDArray[np.int64]
    """The columns of the position's row that hold the same features as `shared`."""


@functools.cache
def columns_of(widths: Widths) -> Columns:
    names = MOVE_NAMES[: widths.moves]
    own = [column for column, name in enumerate(names) if name not in POSITION_NAMES]
    shared = [column for column, name in enumerate(names) if name in POSITION_NAMES]
    in_position = [POSITION_NAMES.index(names[column]) for column in shared]
    return Columns(np.array(own), np.array(shared), np.array(in_position))


OWN_MOVE_NAMES = tuple(MOVE_NAMES[column] for column in columns_of(EXTENDED).own)


class FeatureParts(NamedTuple):
    """The parts of `"features"` observations. Each array has the batch dimensions `...` of the observations.

    Attributes:
        moves: Shape (..., menu_size, 107). The features of each move. Rows beyond the last move are zero.
        position: Shape (..., 199). The features of the position.
        move_names: The names of the 107 features of a move.
        position_names: The names of the 199 features of the position.
    """

    moves: Any
    position: Any
    move_names: tuple[str, ...]
    position_names: tuple[str, ...]


def split_features(observations: ArrayLike) -> FeatureParts:
    """Split `"features"` observations into the rows of the moves and the row of the position, without a copy.

    They have shape (..., 107 × menu_size + 199). A torch tensor is split into tensors.
    """
    parts = split_rows("features", observations, len(OWN_MOVE_NAMES), len(POSITION_NAMES))
    return FeatureParts(*parts, OWN_MOVE_NAMES, POSITION_NAMES)


def describe_moves(rules: Rules, candidates: Candidates, widths: Widths) -> Floats:
    """The features of the candidate moves, with shape (moves, `widths.moves`)."""
    features = np.empty((len(candidates.moves), widths.moves), np.float32)
    _describe(rules, candidates, widths, features, np.empty((0, widths.positions), np.float32))
    return features


def describe_positions(rules: Rules, positions: Records, widths: Widths) -> Floats:
    """The features of the positions, with shape (positions, `widths.positions`)."""
    features = np.empty((len(positions), widths.positions), np.float32)
    offsets = np.zeros(len(positions) + 1, np.int64)
    no_moves = Candidates(positions, np.empty(0, np.int16), np.empty(0, np.int64), offsets)
    _describe(rules, no_moves, widths, np.empty((0, widths.moves), np.float32), features)
    return features


def _describe(
    rules: Rules, candidates: Candidates, widths: Widths, of_moves: Floats, of_positions: Floats
) -> None:
    """Write the rows of the moves, and those of the positions unless `of_positions` has no rows."""
    _write_features(
        compile_rules(rules),
        candidates.positions,
        candidates.moves,
        candidates.offsets,
        widths == EXTENDED,
        of_moves,
        of_positions,
    )


MOVE_ROW = record_of(MoveRow)
POSITION_ROW = record_of(PositionRow)


@kernel
def _write_features(
    compiled: Records,
    positions: Records,
    moves: Moves,
    offsets: NDArray[np.int64],
    extended: bool,
    of_moves: Floats,
    of_positions: Floats,
) -> None:
    rules = compiled[0]
    summary = local_record(SUMMARY)
    position_row = local_record(POSITION_ROW)
    move_row = local_record(MOVE_ROW)
    for row in range(len(positions)):
        position = positions[row]
        fill_summary(rules, position, extended, summary)
        if len(of_positions):
            describe_position(rules, position, summary, position_row)
            copy_floats(position_row.values, 0, of_positions[row], 0, of_positions.shape[1])
        for index in range(offsets[row], offsets[row + 1]):
            describe_move(rules, position, move_at(moves, index), extended, summary, move_row)
            copy_floats(move_row.values, 0, of_moves[index], 0, of_moves.shape[1])
