"""The layout of a board, and reading one: all that a player sees, in 174 bytes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..engine.cards import (
    FOUNDATIONS,
    KING,
    MAX_CARDS,
    NO_CARD,
    PACK_SIZE,
    SUITS,
    Card,
    decode_card,
    rank,
    suit,
)
from ..engine.checks import InputError, to_numpy
from ..engine.compiled_rules import CompiledRules
from ..engine.compiler import inline, kernel
from ..engine.compiler.intrinsics import copy_bytes
from ..engine.game import game_from_layout
from ..engine.layout import Layout, Pile
from ..engine.legality import movable
from ..engine.moves import COLUMNS, MAX_RUN, PILES, RESERVE
from ..engine.play import refresh
from ..engine.position import Position, height
from ..engine.rules import Rules
from ..render.game import Game

MAX_STOCK = MAX_CARDS - COLUMNS

# Where each part begins. The cards come first, at 0.
HEIGHTS = MAX_CARDS
TOP_RANKS = HEIGHTS + PILES
STOCK_SIZE = TOP_RANKS + FOUNDATIONS
UNSEEN = STOCK_SIZE + 1
STOCK = UNSEEN + PACK_SIZE  # only under perfect information
BOARD_SIZE = STOCK

Bytes = NDArray[np.uint8]

HIGHEST: Bytes = np.repeat(
    np.array([PACK_SIZE, MAX_CARDS, MAX_RUN, KING, MAX_STOCK, 2, PACK_SIZE], np.uint8),
    [MAX_CARDS, COLUMNS, 1, FOUNDATIONS, 1, PACK_SIZE, MAX_STOCK],
)
"""The most that each byte can hold."""


class Board(NamedTuple):
    """Board observations as named arrays, behind their batch dimensions.

    A card is 4 × (rank − 1) + suit + 1, with suits in the order C, D, H, S. No card is 0.
    """

    tableau: Bytes
    """(..., 8, 104): each column, bottom card first."""
    heights: Bytes
    """(..., 8): the number of cards in each column."""
    reserve: Bytes
    """(..., 13): bottom card first."""
    foundations: Bytes
    """(..., 4, 2): each suit's two top ranks, the higher first."""
    stock_size: Bytes
    """(...)"""
    unseen: Bytes
    """(..., 52): how many of card n + 1 are in the stock."""
    stock: Bytes | None
    """(..., 96): the stock, next card first. None without `perfect_information`."""


@inline
def write_position(position: Position, board: Bytes) -> None:
    """Write all of a board except its unseen cards."""
    copy_bytes(position.cards, 0, board, 0, MAX_CARDS)
    for pile in range(PILES):
        board[HEIGHTS + pile] = height(position, pile)
    for index in range(FOUNDATIONS):
        board[TOP_RANKS + index] = position.foundations[index // 2, index % 2]
    board[STOCK_SIZE] = position.stock_size


@kernel
def read_board(rules: CompiledRules, board: Bytes, position: Position) -> None:
    """Lay out the position that a checked board observation shows."""
    copy_bytes(board, 0, position.cards, 0, MAX_CARDS)
    position.starts[0] = 0
    for pile in range(PILES):
        position.starts[pile + 1] = position.starts[pile] + board[HEIGHTS + pile]
    for index in range(FOUNDATIONS):
        position.foundations[index // 2, index % 2] = board[TOP_RANKS + index]
    position.stock_size = board[STOCK_SIZE]
    position.last_up = NO_CARD
    refresh(rules, position)


@inline
def could_arise(rules: CompiledRules, position: Position) -> bool:
    """Whether the rules allow this pack length, stock size and reserve, as `Layout.check` decides it."""
    cards = position.starts[PILES] + position.stock_size
    for index in range(FOUNDATIONS):
        cards += position.foundations[index // 2, index % 2]
    reserved = height(position, RESERVE)
    reserve_is_legal = reserved == 0 or (
        reserved <= movable(rules, position, RESERVE) and position.stock_size <= rules.reserve_stock
    )
    largest_stock = rules.deck_size - COLUMNS * rules.opening_rows
    return bool(cards == rules.deck_size and position.stock_size <= largest_stock and reserve_is_legal)


def check_boards(observations: ArrayLike) -> Bytes:
    """Board observations as contiguous bytes, which are safe to hand to `read_board`."""
    given = to_numpy(observations)
    if given.ndim == 0 or given.shape[-1] not in (BOARD_SIZE, BOARD_SIZE + MAX_STOCK):
        raise InputError(f"expected 'board' observations of {BOARD_SIZE} numbers, not shape {given.shape}")
    if not are_boards(given):
        raise InputError(
            "these are not 'board' observations as the environment gives them; were they scaled?"
        )
    return _as_bytes(given)


def _as_bytes(given: NDArray[Any]) -> Bytes:
    """Contiguous, writable bytes. Numba would compile each kernel again for a read-only array."""
    if given.dtype == np.uint8 and given.flags.carray:
        return given
    with np.errstate(invalid="ignore"):  # `are_boards` notices a number that changes, such as NaN.
        return np.array(given, np.uint8, order="C")


def are_boards(given: NDArray[Any]) -> bool:
    """Whether an env could have given these numbers."""
    if given.dtype.kind not in "iufO" or given.shape[-1] not in (BOARD_SIZE, BOARD_SIZE + MAX_STOCK):
        return False
    rows = _as_bytes(given).reshape(-1, given.shape[-1])
    whole = given.dtype == np.uint8 or np.array_equal(rows.ravel(), given.ravel())
    return whole and _hold_two_packs(rows, np.empty(PACK_SIZE + 1, np.int64))


@inline
def _is_in_range(board: Bytes) -> bool:
    in_range = True
    for index in range(len(board)):
        in_range &= board[index] <= HIGHEST[index]
    return in_range


@kernel
def _hold_two_packs(boards: Bytes, copies: NDArray[np.int64]) -> bool:
    """Whether each board is in range, its counts agree, and it has two of each card up to a top rank."""
    for board in boards:
        if not _is_in_range(board):
            return False
        copies.fill(0)
        on_table = unseen = 0
        for pile in range(PILES):
            on_table += board[HEIGHTS + pile]
        for index in range(min(on_table, MAX_CARDS)):
            copies[board[index]] += 1
        for index in range(PACK_SIZE):
            unseen += board[UNSEEN + index]
        cards, faults = on_table + unseen, (unseen != board[STOCK_SIZE]) | (unseen % COLUMNS != 0)
        for pair in range(TOP_RANKS, STOCK_SIZE, 2):
            cards += int(np.int64(board[pair] + board[pair + 1]))
            faults |= board[pair] < board[pair + 1]
        for card in range(1, PACK_SIZE + 1):
            pair = TOP_RANKS + 2 * suit(card)
            cards_up = (board[pair] >= rank(card)) + (board[pair + 1] >= rank(card))
            faults |= copies[card] + board[UNSEEN + card - 1] + cards_up != 2 * (
                FOUNDATIONS * rank(card) <= cards
            )
        for index in range(on_table, MAX_CARDS):
            faults |= board[index] != NO_CARD
        if faults or cards > MAX_CARDS or copies[NO_CARD]:
            return False
        if len(board) > BOARD_SIZE and not _stock_is_the_unseen(board, copies):
            return False
    return True


@inline
def _stock_is_the_unseen(board: Bytes, copies: NDArray[np.int64]) -> bool:
    copies.fill(0)
    for card in board[STOCK : STOCK + board[STOCK_SIZE]]:
        copies[card] += 1
    agree = True
    for card in range(1, PACK_SIZE + 1):
        agree &= copies[card] == board[UNSEEN + card - 1]
    return agree


def split_board(observations: ArrayLike) -> Board:
    """Name the parts of one `"board"` observation, or of a batch of any shape."""
    boards = check_boards(observations)
    heights = boards[..., HEIGHTS:TOP_RANKS]
    piles = np.zeros((*heights.shape, MAX_CARDS), np.uint8)
    cards = boards[..., :HEIGHTS]
    piles[np.arange(MAX_CARDS) < heights[..., None]] = cards[cards != NO_CARD]
    return Board(
        tableau=piles[..., :COLUMNS, :],
        heights=heights[..., :COLUMNS],
        reserve=piles[..., RESERVE, :MAX_RUN],
        foundations=boards[..., TOP_RANKS:STOCK_SIZE].reshape(*boards.shape[:-1], 4, 2),
        stock_size=boards[..., STOCK_SIZE],
        unseen=boards[..., UNSEEN:STOCK],
        stock=boards[..., STOCK:] if boards.shape[-1] > BOARD_SIZE else None,
    )


def game_from_board(observation: ArrayLike, rules: str | Rules, *, seed: int = 0) -> Game:
    """The game that one `"board"` observation shows, with the unseen cards shuffled by `seed`.

    An observation with perfect information keeps its stock as it is.
    """
    board = split_board(observation)
    if board.heights.ndim != 1:
        raise InputError(f"expected one observation, not a batch of shape {np.shape(observation)}")

    def pile(codes: NDArray[Any]) -> Pile:
        return tuple(decode_card(code) for code in codes.tolist() if code != NO_CARD)

    pairs = zip(SUITS, board.foundations.tolist(), strict=True)
    tops = tuple(Card(top, letter) for letter, pair in pairs for top in pair if top)
    stock = np.repeat(np.arange(1, PACK_SIZE + 1), board.unseen) if board.stock is None else board.stock
    tableau = tuple(pile(column) for column in board.tableau)
    game = game_from_layout(Game, Layout(Rules.of(rules), tableau, pile(board.reserve), tops, pile(stock)))
    return game.redealt(seed) if board.stock is None else game
