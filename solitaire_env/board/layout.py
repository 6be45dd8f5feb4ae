"""The byte layout of a board, and its conversion to and from a `Position`.

A board is the `"board"` observation: everything that a player sees, in 174 bytes.
"""

import numpy as np
from numpy.typing import NDArray

from ..engine.cards import FOUNDATIONS, KING, MAX_CARDS, NO_CARD, PACK_SIZE
from ..engine.compiler import inline, kernel
from ..engine.compiler.intrinsics import copy_bytes
from ..engine.moves import COLUMNS, MAX_RUN, PILES
from ..engine.play import refresh
from ..engine.position import Position, height
from ..engine.rules import CompiledRules

MAX_STOCK = MAX_CARDS - COLUMNS

# These are the indices at which the parts begin. The cards of the piles begin at index 0.
HEIGHTS = MAX_CARDS
TOP_RANKS = HEIGHTS + PILES
STOCK_SIZE = TOP_RANKS + FOUNDATIONS
UNSEEN = STOCK_SIZE + 1
STOCK_CARDS = UNSEEN + PACK_SIZE  # Only a board with perfect information has this part.
BOARD_SIZE = STOCK_CARDS

Bytes = NDArray[np.uint8]

HIGHEST: Bytes = np.repeat(
    np.array([PACK_SIZE, MAX_CARDS, MAX_RUN, KING, MAX_STOCK, 2, PACK_SIZE], np.uint8),
    [MAX_CARDS, COLUMNS, 1, FOUNDATIONS, 1, PACK_SIZE, MAX_STOCK],
)
"""The largest value of each byte."""


@inline
def write_position(position: Position, board: Bytes) -> None:
    """Write all parts of a board except the unseen cards and the stock."""
    copy_bytes(position.cards, 0, board, 0, MAX_CARDS)
    for pile in range(PILES):
        board[HEIGHTS + pile] = height(position, pile)
    for index in range(FOUNDATIONS):
        board[TOP_RANKS + index] = position.foundations[index // 2, index % 2]
    board[STOCK_SIZE] = position.stock_size


@kernel
def read_board(rules: CompiledRules, board: Bytes, position: Position) -> None:
    """Fill `position` from a board that has passed `check_boards`."""
    copy_bytes(board, 0, position.cards, 0, MAX_CARDS)
    position.starts[0] = 0
    for pile in range(PILES):
        position.starts[pile + 1] = position.starts[pile] + board[HEIGHTS + pile]
    for index in range(FOUNDATIONS):
        position.foundations[index // 2, index % 2] = board[TOP_RANKS + index]
    position.stock_size = board[STOCK_SIZE]
    position.last_up = NO_CARD
    refresh(rules, position)
