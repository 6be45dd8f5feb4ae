"""The `"board"` observation: all that a player sees, in the layout of `features.board`."""

import numpy as np
from gymnasium.spaces import Box

from ...engine.cards import FOUNDATIONS, MAX_CARDS, NO_CARD, PACK_SIZE
from ...engine.compiler import inline
from ...engine.compiler.intrinsics import copy_bytes
from ...engine.moves import PILES
from ...engine.position import height
from ...features.board import (
    BOARD_SIZE,
    HEIGHTS,
    HIGHEST,
    MAX_STOCK,
    STOCK,
    STOCK_SIZE,
    TOP_RANKS,
    UNSEEN,
    Bytes,
    are_boards,
)
from ..episode import Episode, Setup
from .kind import Observation


def space(setup: Setup) -> Box:
    return Box(0, HIGHEST[: None if setup.perfect_information else BOARD_SIZE], dtype=np.uint8)


@inline
def write(setup: Setup, episode: Episode, board: Bytes) -> None:
    position = episode.position
    copy_bytes(position.cards, 0, board, 0, MAX_CARDS)
    for pile in range(PILES):
        board[HEIGHTS + pile] = height(position, pile)
    for index in range(FOUNDATIONS):
        board[TOP_RANKS + index] = position.foundations[index // 2, index % 2]
    board[STOCK_SIZE] = position.stock_size
    copy_bytes(episode.unseen, 0, board, UNSEEN, PACK_SIZE)
    if setup.perfect_information:
        first = setup.rules.deck_size - position.stock_size
        for index in range(MAX_STOCK):
            board[STOCK + index] = episode.deck[first + index] if index < position.stock_size else NO_CARD


BOARD = Observation(space, write, are_boards)
