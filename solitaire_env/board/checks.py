"""The checks of the boards that a user gives."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..engine.cards import FOUNDATIONS, MAX_CARDS, NO_CARD, PACK_SIZE, rank, suit
from ..engine.checks import InputError, to_numpy
from ..engine.compiler import inline, kernel
from ..engine.legality import movable
from ..engine.moves import COLUMNS, PILES, RESERVE
from ..engine.position import Position, height
from ..engine.rules import CompiledRules
from .arrays import Array, is_readable, is_tensor
from .layout import BOARD_SIZE, HEIGHTS, HIGHEST, MAX_STOCK, STOCK_CARDS, STOCK_SIZE, TOP_RANKS, UNSEEN, Bytes

_SIZES = (BOARD_SIZE, BOARD_SIZE + MAX_STOCK)


def check_boards(observations: ArrayLike) -> Bytes:
    """Return board observations as contiguous bytes that are safe to pass to `read_board`, or raise."""
    given = to_numpy(observations)
    _check_shape(given.shape)
    if not are_boards(given):
        raise InputError(
            "these are not 'board' observations as the environment gives them; were they scaled?"
        )
    return _as_bytes(given)


def check_boards_on_device(observations: ArrayLike) -> Array:
    """`check_boards`, except that a tensor stays a tensor. Its values are checked only on the CPU."""
    if not is_tensor(observations):
        return check_boards(observations)
    tensor: Any = observations
    _check_shape(tensor.shape)
    if is_readable(tensor):
        check_boards(tensor)
    return tensor.byte()


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) == 0 or shape[-1] not in _SIZES:
        raise InputError(f"expected 'board' observations of {BOARD_SIZE} numbers, not shape {tuple(shape)}")


def are_boards(given: NDArray[Any]) -> bool:
    """Whether an env could have returned these numbers as board observations."""
    if given.dtype.kind not in "iufO" or given.shape[-1] not in _SIZES:
        return False
    rows = _as_bytes(given).reshape(-1, given.shape[-1])
    fit_in_bytes = given.dtype == np.uint8 or np.array_equal(rows.ravel(), given.ravel())
    return fit_in_bytes and _hold_two_packs(rows, np.empty(PACK_SIZE + 1, np.int64))


def _as_bytes(given: NDArray[Any]) -> Bytes:
    """Contiguous, writable bytes. Numba would compile each kernel again for a read-only array."""
    if given.dtype == np.uint8 and given.flags.carray:
        return given
    with np.errstate(invalid="ignore"):  # `are_boards` detects a number that the cast changes, such as NaN.
        return np.array(given, np.uint8, order="C")


@kernel
def _hold_two_packs(boards: Bytes, copies: NDArray[np.int64]) -> bool:
    """Whether each board is in range, its counts agree, and it has two of each card up to some rank.

    `copies` is a scratch buffer. The loops collect faults without branching, because faults are rare.
    """
    for board in boards:
        if not _is_in_range(board):
            return False
        copies.fill(0)
        in_piles = unseen = 0
        for pile in range(PILES):
            in_piles += board[HEIGHTS + pile]
        for index in range(min(in_piles, MAX_CARDS)):
            copies[board[index]] += 1
        for index in range(PACK_SIZE):
            unseen += board[UNSEEN + index]
        cards = in_piles + unseen
        faulty = (unseen != board[STOCK_SIZE]) | (unseen % COLUMNS != 0)
        for pair in range(TOP_RANKS, STOCK_SIZE, 2):
            cards += int(np.int64(board[pair] + board[pair + 1]))
            faulty |= board[pair] < board[pair + 1]
        for card in range(1, PACK_SIZE + 1):
            pair = TOP_RANKS + 2 * suit(card)
            on_foundations = (board[pair] >= rank(card)) + (board[pair + 1] >= rank(card))
            expected = 2 if FOUNDATIONS * rank(card) <= cards else 0  # A short pack lacks the high ranks.
            faulty |= copies[card] + board[UNSEEN + card - 1] + on_foundations != expected
        for index in range(in_piles, MAX_CARDS):
            faulty |= board[index] != NO_CARD
        if faulty or cards > MAX_CARDS or copies[NO_CARD]:
            return False
        if len(board) > BOARD_SIZE and not _stock_matches_unseen(board, copies):
            return False
    return True


@inline
def _is_in_range(board: Bytes) -> bool:
    in_range = True
    for index in range(len(board)):
        in_range &= board[index] <= HIGHEST[index]
    return in_range


@inline
def _stock_matches_unseen(board: Bytes, copies: NDArray[np.int64]) -> bool:
    copies.fill(0)
    for card in board[STOCK_CARDS : STOCK_CARDS + board[STOCK_SIZE]]:
        copies[card] += 1
    matches = True
    for card in range(1, PACK_SIZE + 1):
        matches &= copies[card] == board[UNSEEN + card - 1]
    return matches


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
