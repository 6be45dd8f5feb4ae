"""The `"board"` observation: all visible information, in the layout of `features.board`."""

import numpy as np
from gymnasium.spaces import Box

from ...engine.cards import NO_CARD, PACK_SIZE
from ...engine.compiler import inline
from ...engine.compiler.intrinsics import copy_bytes
from ...features.board_checks import are_boards
from ...features.board_layout import BOARD_SIZE, HIGHEST, MAX_STOCK, STOCK, UNSEEN, Bytes, write_position
from ..episode import Episode, Setup
from .kind import Observation


def space(setup: Setup) -> Box:
    return Box(0, HIGHEST[: None if setup.perfect_information else BOARD_SIZE], dtype=np.uint8)


@inline
def write(setup: Setup, episode: Episode, board: Bytes) -> None:
    position = episode.position
    write_position(position, board)
    copy_bytes(episode.unseen, 0, board, UNSEEN, PACK_SIZE)
    if setup.perfect_information:
        first = setup.rules.deck_size - position.stock_size
        for index in range(MAX_STOCK):
            board[STOCK + index] = episode.deck[first + index] if index < position.stock_size else NO_CARD


BOARD = Observation(space, write, are_boards)
