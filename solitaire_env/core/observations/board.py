"""The `"board"` observation: all visible information as bytes. `board.layout` defines its layout."""

from typing import Any

from ...board.checks import are_boards
from ...board.layout import BOARD_SIZE, HIGHEST, STOCK_CARDS, UNSEEN, Bytes, write_position
from ...engine.cards import PACK_SIZE
from ...engine.compiler import inline
from ...engine.compiler.intrinsics import copy_bytes
from ..episode import Episode, Setup
from .interface import Bounds, Observation


def _board_bounds(setup: Setup) -> Bounds:
    if setup.perfect_information:
        return 0, HIGHEST
    return 0, HIGHEST[:BOARD_SIZE]


@inline
def _write_board(setup: Setup, episode: Episode, scratch: Any, board: Bytes) -> None:
    position = episode.position
    write_position(position, board)
    copy_bytes(episode.unseen, 0, board, UNSEEN, PACK_SIZE)
    if setup.perfect_information:
        first = setup.rules.deck_size - position.stock_size
        copy_bytes(episode.deck, first, board, STOCK_CARDS, position.stock_size)


BOARD = Observation(_board_bounds, _write_board, are_boards)
