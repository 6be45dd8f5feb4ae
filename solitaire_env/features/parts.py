"""The public functions that turn board observations into inputs for a user's own network."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..engine.checks import InputError
from ..engine.compiled_rules import action_moves
from ..engine.rules import Rules
from .arrays import Floats
from .board import read_positions
from .candidates import find_candidates
from .dense import EXTENDED, MOVE_NAMES, POSITION_NAMES, describe_moves, describe_positions
from .tokens import ACTION_TABLE_NAMES, CARD_TOKEN_NAMES, action_table, card_tokens

# Pickles of release 1.1.0 can refer to `action_table` and `card_tokens` in this module.
__all__ = [
    "ACTION_TABLE_NAMES",
    "CARD_TOKEN_NAMES",
    "MoveFeatures",
    "PositionFeatures",
    "action_table",
    "card_tokens",
    "move_features",
    "position_features",
]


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

    Args:
        rules: A variant's name or a `Rules`.
        boards: `"board"` observations, of shape (n, size) or (size,).
        masks: Their action masks, of shape (n, actions) or (actions,).

    Returns:
        A named tuple of `features` (moves, 159), `actions` (moves,), `offsets` (n + 1,) and the features'
            `names`. Board i has the moves from `offsets[i]` up to `offsets[i + 1]`.

    Raises:
        ValueError: If a board is not a position of these rules, or a mask does not fit its board.
    """
    rules = Rules.of(rules)
    expected = (*np.shape(boards)[:-1], len(action_moves(rules)))
    if np.shape(masks) != expected:
        raise InputError(f"expected masks of shape {expected}, one for each board, not {np.shape(masks)}")
    found = find_candidates(rules, boards, masks)
    return MoveFeatures(describe_moves(rules, found, EXTENDED), found.actions, found.offsets, MOVE_NAMES)


def position_features(rules: str | Rules, boards: ArrayLike) -> PositionFeatures:
    """Compute the features of positions, which are the inputs of the critic of the `ppo` agent.

    The values depend on the order of the columns.

    Args:
        rules: A variant's name or a `Rules`.
        boards: `"board"` observations, of shape (n, size) or (size,).

    Returns:
        A named tuple of `features` (n, 199) and their `names`.

    Raises:
        ValueError: If a board is not a position of these rules.
    """
    rules = Rules.of(rules)
    features = describe_positions(rules, read_positions(rules, boards), EXTENDED)
    return PositionFeatures(features, POSITION_NAMES)
