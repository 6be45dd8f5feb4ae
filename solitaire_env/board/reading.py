"""Reading board observations: as named arrays, as a `Game`, or as the positions that kernels use."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..engine.cards import MAX_CARDS, NO_CARD, PACK_SIZE, SUITS, Card, decode_card
from ..engine.checks import InputError
from ..engine.compiler import Records, kernel
from ..engine.game import game_from_layout
from ..engine.layout import Layout, Pile
from ..engine.moves import COLUMNS, MAX_RUN, PILES, RESERVE
from ..engine.position import POSITION
from ..engine.rules import Rules, compile_rules, describe_rules
from ..render.game import Game
from .arrays import Array, indices, library_of, locate_cards
from .checks import check_boards, check_boards_on_device, could_arise
from .layout import BOARD_SIZE, HEIGHTS, STOCK_CARDS, STOCK_SIZE, TOP_RANKS, UNSEEN, Bytes, read_board


class Board(NamedTuple):
    """The parts of board observations. Each array has the batch dimensions `...` of the observations.

    A card's code is 4 × (rank − 1) + suit + 1, with the suits C, D, H and S as 0 to 3. Code 0 means no card.

    Attributes:
        tableau: Shape (..., 8, 104). The cards of each column, bottom card first.
        heights: Shape (..., 8). The number of cards in each column.
        reserve: Shape (..., 13). The cards of the reserve, bottom card first.
        foundations: Shape (..., 4, 2). The top ranks of each suit's two foundations, the higher one first.
        stock_size: Shape (...). The number of cards in the stock.
        unseen: Shape (..., 52). Element n is the number of copies of card n + 1 in the stock.
        stock: Shape (..., 96). The stock, next card first. It is None without `perfect_information`.
    """

    tableau: Array
    heights: Array
    reserve: Array
    foundations: Array
    stock_size: Array
    unseen: Array
    stock: Array | None


def split_board(observations: ArrayLike) -> Board:
    """Split `"board"` observations of shape (..., 174), or (..., 270), into named uint8 arrays.

    A torch tensor is split into tensors on its device. On a GPU its values are not checked, so nothing waits.
    """
    boards = check_boards_on_device(observations)
    heights = boards[..., HEIGHTS:TOP_RANKS]
    piles = _piles(boards.reshape(-1, boards.shape[-1])).reshape(*heights.shape, MAX_CARDS)
    return Board(
        tableau=piles[..., :COLUMNS, :],
        heights=heights[..., :COLUMNS],
        reserve=piles[..., RESERVE, :MAX_RUN],
        foundations=boards[..., TOP_RANKS:STOCK_SIZE].reshape(*boards.shape[:-1], 4, 2),
        stock_size=boards[..., STOCK_SIZE],
        unseen=boards[..., UNSEEN:STOCK_CARDS],
        stock=boards[..., STOCK_CARDS:] if boards.shape[-1] > BOARD_SIZE else None,
    )


def _piles(boards: Array) -> Array:
    """The cards of each pile, of shape (n, 9, 104), for n boards."""
    xp = library_of(boards)
    pile, height = locate_cards(boards[:, HEIGHTS:TOP_RANKS])
    # One more pile takes the zeros that follow the cards of a board.
    piles = xp.zeros((len(boards), PILES + 1, MAX_CARDS), dtype=xp.uint8, device=boards.device)
    piles[indices(len(boards), like=boards)[:, None], pile, height] = boards[:, :HEIGHTS]
    return piles[:, :PILES]


def game_from_board(observation: ArrayLike, rules: str | Rules, *, seed: int = 0) -> Game:
    """Make the game that one `"board"` observation shows, under a variant's name or a `Rules`.

    `seed` shuffles the unseen cards into a stock. An observation with perfect information keeps its stock.
    """
    board = split_board(check_boards(observation))
    if board.heights.ndim != 1:
        raise InputError(f"expected one observation, not a batch of shape {np.shape(observation)}")
    pairs = zip(SUITS, board.foundations.tolist(), strict=True)
    tops = tuple(Card(top, letter) for letter, pair in pairs for top in pair if top)
    stock = np.repeat(np.arange(1, PACK_SIZE + 1), board.unseen) if board.stock is None else board.stock
    tableau = tuple(_pile(column) for column in board.tableau)
    game = game_from_layout(Game, Layout(Rules.of(rules), tableau, _pile(board.reserve), tops, _pile(stock)))
    return game.redealt(seed) if board.stock is None else game


def _pile(codes: NDArray[Any]) -> Pile:
    return tuple(decode_card(code) for code in codes.tolist() if code != NO_CARD)


def read_positions(rules: Rules, observations: ArrayLike) -> Records:
    """The positions of `"board"` observations, as a flat array. Raises unless `rules` allow each of them."""
    boards = check_boards(observations)
    boards = boards.reshape(-1, boards.shape[-1])
    positions = np.empty(len(boards), POSITION)
    row = _read_boards(compile_rules(rules), boards, positions)
    if row >= 0:
        problem = f"board {row} is not a position of {describe_rules(rules)}; give the rules of its env"
        try:
            game_from_board(boards[row], rules)  # This slower check names the cause.
        except InputError as cause:
            problem += f" ({cause})"
        raise InputError(problem)
    return positions


@kernel
def _read_boards(compiled: Records, boards: Bytes, positions: Records) -> int:
    """Fill `positions`, and return the first row that could not arise under the rules, or −1."""
    for row in range(len(boards)):
        read_board(compiled[0], boards[row], positions[row])
        if not could_arise(compiled[0], positions[row]):
            return row
    return -1
