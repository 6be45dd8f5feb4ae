"""The public functions that turn boards into features for a user's own network."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..board.candidates import find_candidates
from ..board.masks import as_masks
from ..board.reading import read_positions
from ..engine.rules import Rules
from .declarations import Floats
from .dense import EXTENDED, MOVE_NAMES, POSITION_NAMES, describe_moves, describe_positions


class MoveFeatures(NamedTuple):
    """The concatenated candidate moves of a batch of boards.

    Attributes:
        features: Shape (moves, 159), float32. The features of each move.
        actions: Shape (moves,). The action of each move.
        offsets: Shape (boards + 1,). Board n has the moves from `offsets[n]` up to `offsets[n + 1]`.
        names: The names of the columns of `features`.
    """

    features: Floats
    actions: NDArray[np.int64]
    offsets: NDArray[np.int64]
    names: tuple[str, ...]


class PositionFeatures(NamedTuple):
    """The features of a batch of boards.

    Attributes:
        features: Shape (boards, 199), float32. The features of each position.
        names: The names of the columns of `features`.
    """

    features: Floats
    names: tuple[str, ...]


def move_features(rules: str | Rules, boards: ArrayLike, masks: ArrayLike) -> MoveFeatures:
    """Compute the features of the candidate moves, which are the inputs of the `ppo` agent.

    The candidates are the allowed moves, except a move that only reorders the columns, fills an empty column
    other than the first, or takes a card back from a foundation without giving a run a card to move onto.
    Every board gets at least one row. For a game that is over, it is the move that deals from the stock.
    `boards` has shape (n, size) or (size,), and `masks` has one row for each board.
    """
    rules = Rules.of(rules)
    found = find_candidates(rules, boards, as_masks(masks))
    return MoveFeatures(describe_moves(rules, found, EXTENDED), found.actions, found.offsets, MOVE_NAMES)


def position_features(rules: str | Rules, boards: ArrayLike) -> PositionFeatures:
    """Compute the features of positions, which are the inputs of the critic of the `ppo` agent.

    `boards` has shape (n, size) or (size,). The values depend on the order of the columns.
    """
    rules = Rules.of(rules)
    features = describe_positions(rules, read_positions(rules, boards), EXTENDED)
    return PositionFeatures(features, POSITION_NAMES)
