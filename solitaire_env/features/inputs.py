"""The public functions that turn boards into inputs for a user's own network: features and tokens."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..board.candidates import find_candidates
from ..board.layout import (
    BOARD_SIZE,
    HEIGHTS,
    STOCK_CARDS,
    STOCK_SIZE,
    TOP_RANKS,
    UNSEEN,
    Bytes,
    check_boards,
)
from ..board.masks import as_masks
from ..board.reading import read_positions
from ..engine.cards import FOUNDATIONS, MAX_CARDS, NO_CARD, PACK_SIZE, card_of, encode_card
from ..engine.compiler import inline, kernel
from ..engine.moves import FOUNDATION, PILES, STOCK, encode_move, source_of, target_of
from ..engine.rules import Rules, action_moves
from .declarations import FeatureGroup, Floats, feature, indices_of, names_of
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


_NO_PILE = STOCK + 1

Table = NDArray[np.int32]


class CardToken(FeatureGroup):
    card: int = feature("The code of the card, from 1 to 52.")
    pile: int = feature("0 to 7 for a column, 8 for the reserve, 9 for a foundation and 10 for the stock.")
    height: int = feature("The number of cards under it.")
    depth: int = feature("The number of cards on top of it.")
    lies_on: int = feature("The code of the card under it, which is in the previous row, or 0.")


class ActionToken(FeatureGroup):
    source: int = feature("The pile that the cards leave, numbered as for card tokens.")
    target: int = feature("The pile that they go to. The move that deals a row goes from 10 to 11.")
    count: int = feature("The number of cards that move.")
    card: int = feature("The code of the card that comes back from a foundation, or 0 for any other move.")


CARD_TOKEN_NAMES = names_of(CardToken)
"""The names of the columns of `card_tokens`: `card`, `pile`, `height`, `depth` and `lies_on`."""
ACTION_TABLE_NAMES = names_of(ActionToken)
"""The names of the columns of `action_table`: `source`, `target`, `count` and `card`."""

_TOKEN = indices_of(CardToken)


def action_table(rules: str | Rules) -> Table:
    """Describe every action of the full action table, for policies that score an action from its parts.

    Piles 0 to 7 are the columns, 8 is the reserve, 9 the foundations and 10 the stock. The move that deals a
    row has the target 11. The card is the one that comes back from a foundation, or 0 for any other move. The
    result is an int32 array of shape (actions, 4), with the columns `ACTION_TABLE_NAMES`.
    """
    rows = []
    for move in action_moves(Rules.of(rules)):
        code = encode_move(move)
        parts = {
            "source": source_of(code),
            "target": _NO_PILE if move.source == "stock" else target_of(code),
            "count": move.count,
            "card": encode_card(move.card) if move.card else NO_CARD,
        }
        rows.append([parts[name] for name in ACTION_TABLE_NAMES])
    return np.array(rows, np.int32)


def card_tokens(boards: ArrayLike) -> Table:
    """Describe every card of `"board"` observations, for attention and graph networks.

    Piles are numbered as in `action_table`. The rows list the piles in that order, each from the bottom up.
    Unseen cards are sorted, and their height and depth are 0. With perfect information, the stock is a pile
    with its next card on top. The rows that a short pack does not use have the card 0 and the pile 11. Boards
    of shape (..., size) give an int32 array of shape (..., 104, 5), with the columns `CARD_TOKEN_NAMES`.
    """
    checked = check_boards(boards)
    rows = checked.reshape(-1, checked.shape[-1])
    tokens = np.zeros((len(rows), MAX_CARDS, len(CARD_TOKEN_NAMES)), np.int32)
    tokens[..., _TOKEN.pile] = _NO_PILE
    _write_tokens(rows, tokens)
    return tokens.reshape(*checked.shape[:-1], *tokens.shape[1:])


@kernel
def _write_tokens(boards: Bytes, all_tokens: Table) -> None:
    for index in range(len(boards)):
        board = boards[index]
        tokens = all_tokens[index]
        row = 0
        for pile in range(PILES):
            size = int(np.int64(board[HEIGHTS + pile]))
            for height in range(size):
                row = _add_card(tokens, row, board[row], pile, height, size)
        for foundation in range(FOUNDATIONS):
            size = int(np.int64(board[TOP_RANKS + foundation]))
            for height in range(size):
                row = _add_card(tokens, row, card_of(height + 1, foundation // 2), FOUNDATION, height, size)
        if len(board) > BOARD_SIZE:
            size = int(np.int64(board[STOCK_SIZE]))
            for height in range(size):
                row = _add_card(tokens, row, board[STOCK_CARDS + size - 1 - height], STOCK, height, size)
        else:
            for card in range(1, PACK_SIZE + 1):
                for _ in range(board[UNSEEN + card - 1]):
                    row = _add_card(tokens, row, card, STOCK, 0, 1)


@inline
def _add_card(tokens: Table, row: int, card: int, pile: int, height: int, pile_size: int) -> int:
    """Write the token of a card into `row`, and return the next row."""
    tokens[row, _TOKEN.card] = card
    tokens[row, _TOKEN.pile] = pile
    tokens[row, _TOKEN.height] = height
    tokens[row, _TOKEN.depth] = pile_size - 1 - height
    tokens[row, _TOKEN.lies_on] = tokens[row - 1, _TOKEN.card] if height else NO_CARD
    return row + 1
