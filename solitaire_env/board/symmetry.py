"""The symmetries of a game: renaming the suits and reordering the columns."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..engine.cards import ACE, PACK_SIZE, SUITS, card_of, is_red, rank, suit
from ..engine.checks import InputError, to_numpy
from ..engine.compiler import Records, inline, kernel
from ..engine.moves import COLUMNS, DEAL, FOUNDATION, PILES, detail_of, move_of, source_of, target_of
from ..engine.rules import Rules, action_moves, compile_rules
from .layout import BOARD_SIZE, HEIGHTS, STOCK_CARDS, STOCK_SIZE, TOP_RANKS, UNSEEN, Bytes, check_boards
from .reading import read_positions

Integers: TypeAlias = NDArray[np.int64]

_IS_RED = np.array([is_red(card_of(ACE, number)) for number in range(len(SUITS))])


class Permuted(NamedTuple):
    """Boards after a permutation, and the corresponding permutation of their actions.

    Attributes:
        boards: Shape (..., size). The permuted boards.
        actions: Shape (..., actions), read-only. `actions[..., a]` is the action that action `a` becomes.
    """

    boards: Bytes
    actions: Integers


def permute(
    rules: str | Rules, boards: ArrayLike, *, suits: ArrayLike | None = None, columns: ArrayLike | None = None
) -> Permuted:
    """Rename the suits and reorder the columns of `"board"` observations, for data augmentation.

    The leading dimensions of the three arrays broadcast together, so one permutation can apply to all boards,
    or each board can have its own. With perfect information, each row of the stock is reordered like the
    columns.

    Args:
        boards: `"board"` observations, of shape (..., size).
        suits: Shape (..., 4). Suit `s` becomes `suits[s]`, with C, D, H and S as 0 to 3. Where columns are
            built in alternate colours, two suits of one colour must become two suits of one colour. None
            keeps the suits.
        columns: Shape (..., 8). Column `c` becomes column `columns[c]`. None keeps the order.
    """
    rules = Rules.of(rules)
    boards = check_boards(boards)
    read_positions(rules, boards)  # This raises for boards of other rules.
    suits = _check_permutations("suits", suits, len(SUITS))
    columns = _check_permutations("columns", columns, COLUMNS)
    if rules.build == "alternate-colour":
        _check_colours(suits)
    try:
        distinct = np.broadcast_shapes(suits.shape[:-1], columns.shape[:-1])
        shape = np.broadcast_shapes(boards.shape[:-1], distinct)
    except ValueError:
        raise InputError(
            "give one permutation for all boards or one for each, not "
            f"suits of shape {suits.shape} and columns of shape {columns.shape} for boards of {boards.shape}"
        ) from None

    new_boards = np.zeros((*shape, boards.shape[-1]), np.uint8)
    board_rows = new_boards.reshape(-1, boards.shape[-1])
    _permute_boards(_rows(boards, shape), _rows(suits, shape), _rows(columns, shape), board_rows)

    count = len(action_moves(rules))
    actions = np.empty((*distinct, count), np.int64)
    action_rows = actions.reshape(-1, count)
    _permute_actions(compile_rules(rules), _rows(suits, distinct), _rows(columns, distinct), action_rows)
    return Permuted(new_boards, np.broadcast_to(actions, (*shape, count)))


def _check_permutations(name: str, given: ArrayLike | None, size: int) -> Integers:
    """Return permutations of 0 to `size` − 1 along the last axis, or raise. None means the identity."""
    identity = np.arange(size)
    orders = identity if given is None else to_numpy(given)
    if orders.dtype.kind not in "iu" or orders.shape[-1:] != (size,):
        raise InputError(f"{name} must be integers of shape (..., {size}), not {orders.dtype} {orders.shape}")
    wrong = (np.sort(orders) != identity).any(axis=-1)
    if wrong.any():
        raise InputError(f"{name} must hold each of 0 to {size - 1} once, not {orders[wrong][0].tolist()}")
    return orders.astype(np.int64)


def _check_colours(suits: Integers) -> None:
    """Raise unless each permutation keeps the colour of every suit, or changes that of every suit."""
    changed = _IS_RED[suits] != _IS_RED
    wrong = changed.any(axis=-1) != changed.all(axis=-1)
    if wrong.any():
        raise InputError(
            f"suits={suits[wrong][0].tolist()} changes which cards build on which: "
            "clubs and spades (0 and 3) must become two suits of one colour"
        )


def _rows(array: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """A contiguous copy of `array` with one row for each element of a batch of this shape."""
    return np.broadcast_to(array, (*shape, array.shape[-1])).copy().reshape(-1, array.shape[-1])


@inline
def _new_card(card: int, suits: Integers) -> int:
    return card_of(rank(card), suits[suit(card)])


@inline
def _new_pile(pile: int, columns: Integers) -> int:
    return int(columns[pile]) if pile < COLUMNS else pile


@inline
def _permute_piles(board: Bytes, suits: Integers, columns: Integers, out: Bytes) -> None:
    for pile in range(PILES):
        out[HEIGHTS + _new_pile(pile, columns)] = board[HEIGHTS + pile]
    start = 0
    for pile in range(PILES):
        new_start = 0
        for earlier in range(_new_pile(pile, columns)):
            new_start += out[HEIGHTS + earlier]
        for level in range(board[HEIGHTS + pile]):
            out[new_start + level] = _new_card(board[start + level], suits)
        start += board[HEIGHTS + pile]


@inline
def _permute_stock(board: Bytes, suits: Integers, columns: Integers, out: Bytes) -> None:
    out[STOCK_SIZE] = board[STOCK_SIZE]
    for card in range(1, PACK_SIZE + 1):
        out[UNSEEN + _new_card(card, suits) - 1] = board[UNSEEN + card - 1]
    if len(board) > BOARD_SIZE:
        for row in range(STOCK_CARDS, STOCK_CARDS + board[STOCK_SIZE], COLUMNS):
            for column in range(COLUMNS):
                out[row + columns[column]] = _new_card(board[row + column], suits)


@kernel
def _permute_boards(boards: Bytes, suits: Integers, columns: Integers, out: Bytes) -> None:
    for row in range(len(boards)):
        _permute_piles(boards[row], suits[row], columns[row], out[row])
        _permute_stock(boards[row], suits[row], columns[row], out[row])
        for old, new in enumerate(suits[row]):
            for foundation in range(2):
                out[row, TOP_RANKS + 2 * new + foundation] = boards[row, TOP_RANKS + 2 * old + foundation]


@inline
def _new_move(move: int, suits: Integers, columns: Integers) -> int:
    source = source_of(move)
    if move == DEAL:
        return move
    detail = _new_card(detail_of(move), suits) if source == FOUNDATION else detail_of(move)
    return move_of(_new_pile(source, columns), _new_pile(target_of(move), columns), detail)


@kernel
def _permute_actions(compiled: Records, suits: Integers, columns: Integers, out: Integers) -> None:
    rules = compiled[0]
    for row in range(len(out)):
        for action in range(out.shape[1]):
            move = _new_move(rules.move_of_action[action], suits[row], columns[row])
            out[row, action] = rules.action_of_move[move]
