"""Inputs for a network of one's own: features of moves and positions, card tokens and the action table."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..engine.cards import FOUNDATIONS, MAX_CARDS, NO_CARD, PACK_SIZE, card_of, encode_card
from ..engine.checks import InputError
from ..engine.compiled_rules import action_moves
from ..engine.compiler import inline, kernel
from ..engine.moves import FOUNDATION, PILES, STOCK, encode_move, source_of, target_of
from ..engine.rules import Rules
from . import board as layout
from .candidates import find_candidates, read_positions
from .dense import EXTENDED, describe_moves, describe_positions
from .measures import Floats
from .names import MOVE_NAMES, POSITION_NAMES

CARD_TOKEN_NAMES = ("card", "pile", "height", "depth", "lies_on")
ACTION_TABLE_NAMES = ("source", "target", "count", "card")
_NO_PILE = STOCK + 1

Table = NDArray[np.int32]


class MoveFeatures(NamedTuple):
    """The moves of several boards, end to end."""

    features: Floats
    """(moves, len(names))"""
    actions: NDArray[np.int64]
    """(moves,)"""
    offsets: NDArray[np.int64]
    """(boards + 1,): board n has the moves from `offsets[n]` up to `offsets[n + 1]`."""
    names: tuple[str, ...]


class PositionFeatures(NamedTuple):
    features: Floats
    """(boards, len(names))"""
    names: tuple[str, ...]


def move_features(rules: str | Rules, boards: ArrayLike, masks: ArrayLike) -> MoveFeatures:
    """Describe the moves that `ppo` considers, as it sees them.

    Those are the allowed moves, less any that only reorders columns, fills an empty column other than the
    first, or takes back a card that nothing waits for. Every board gets at least one row: a game that is
    over has the deal.

    Args:
        rules: A variant's name or a `Rules`.
        boards: `"board"` observations, of shape (n, size) or (size,).
        masks: Their action masks.
    """
    rules = Rules.of(rules)
    wanted = (*np.shape(boards)[:-1], len(action_moves(rules)))
    if np.shape(masks) != wanted:
        raise InputError(f"expected masks of shape {wanted}, one for each board, not {np.shape(masks)}")
    found = find_candidates(rules, boards, masks)
    return MoveFeatures(describe_moves(rules, found, EXTENDED), found.actions, found.offsets, MOVE_NAMES)


def position_features(rules: str | Rules, boards: ArrayLike) -> PositionFeatures:
    """Describe `"board"` observations, a row each, as the critic of `ppo` sees them.

    The numbers depend on the order of the columns.
    """
    rules = Rules.of(rules)
    return PositionFeatures(
        describe_positions(rules, read_positions(rules, boards), EXTENDED), POSITION_NAMES
    )


def action_table(rules: str | Rules) -> Table:
    """A row for each action of the full table, with the columns `ACTION_TABLE_NAMES`.

    Piles 0 to 7 are the columns, 8 the reserve, 9 the foundations and 10 the stock; the deal's target is 11.
    The card is the one that comes back from a foundation, and otherwise 0.
    """
    rows = []
    for move in action_moves(Rules.of(rules)):
        code, card = encode_move(move), encode_card(move.card) if move.card else NO_CARD
        rows.append(
            (source_of(code), _NO_PILE if move.source == "stock" else target_of(code), move.count, card)
        )
    return np.array(rows, np.int32)


def card_tokens(boards: ArrayLike) -> Table:
    """A row for each card of `"board"` observations: shape (..., 104, 5), the columns `CARD_TOKEN_NAMES`.

    Piles are numbered as in `action_table`. The rows go through them in that order, each from the bottom up.
    Unseen cards come sorted, with no height or depth; a stock that is shown is a pile with its next card on
    top. The rows that a short pack leaves over have the card 0 and the pile 11.
    """
    checked = layout.check_boards(boards)
    rows = checked.reshape(-1, checked.shape[-1])
    tokens = np.zeros((len(rows), MAX_CARDS, len(CARD_TOKEN_NAMES)), np.int32)
    tokens[..., 1] = _NO_PILE
    _write_tokens(rows, tokens)
    return tokens.reshape(*checked.shape[:-1], *tokens.shape[1:])


@inline
def _add_card(tokens: Table, row: int, card: int, pile: int, height: int, size: int) -> int:
    token = tokens[row]
    token[0], token[1], token[2], token[3] = card, pile, height, size - 1 - height
    token[4] = tokens[row - 1, 0] if height else NO_CARD
    return row + 1


@kernel
def _write_tokens(boards: layout.Bytes, all_tokens: Table) -> None:
    for index in range(len(boards)):
        board, tokens, row = boards[index], all_tokens[index], 0
        for pile in range(PILES):
            size = int(np.int64(board[layout.HEIGHTS + pile]))
            for height in range(size):
                row = _add_card(tokens, row, board[row], pile, height, size)
        for foundation in range(FOUNDATIONS):
            size = int(np.int64(board[layout.TOP_RANKS + foundation]))
            for height in range(size):
                row = _add_card(tokens, row, card_of(height + 1, foundation // 2), FOUNDATION, height, size)
        if len(board) > layout.BOARD_SIZE:
            size = int(np.int64(board[layout.STOCK_SIZE]))
            for height in range(size):
                row = _add_card(tokens, row, board[layout.STOCK + size - 1 - height], STOCK, height, size)
        else:
            for card in range(1, PACK_SIZE + 1):
                for _ in range(board[layout.UNSEEN + card - 1]):
                    row = _add_card(tokens, row, card, STOCK, 0, 1)
