"""The symmetries of a game: renaming the suits and reordering the columns."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..engine.cards import ACE, NO_CARD, PACK_SIZE, SUITS, card_of, is_red, rank, suit
from ..engine.checks import InputError, to_numpy
from ..engine.moves import COLUMNS, DEAL, FOUNDATION, detail_of, move_of, source_of, target_of
from ..engine.rules import Rules, action_moves, compile_rules
from .arrays import Array, as_indices, gather, indices, is_readable, library_of, locate_cards, table_on_device
from .checks import check_boards_on_device
from .layout import BOARD_SIZE, HEIGHTS, STOCK_CARDS, STOCK_SIZE, TOP_RANKS, UNSEEN
from .reading import read_positions

_IS_RED = np.array([is_red(card_of(ACE, number)) for number in range(len(SUITS))])


class Permuted(NamedTuple):
    """Boards after a permutation, and the corresponding permutation of their actions.

    Attributes:
        boards: Shape (..., size). The permuted boards.
        actions: Shape (..., actions), read-only. `actions[..., a]` is the action that action `a` becomes.
    """

    boards: Array
    actions: Array


def permute(
    rules: str | Rules, boards: ArrayLike, *, suits: ArrayLike | None = None, columns: ArrayLike | None = None
) -> Permuted:
    """Rename the suits and reorder the columns of `"board"` observations, for data augmentation.

    The leading dimensions of the three arrays broadcast together, so one permutation can apply to all boards,
    or each board can have its own. With perfect information, each row of the stock is reordered like the
    columns.

    If `boards` is a torch tensor, the results are tensors on its device. The values of a tensor on a GPU are
    not checked, so nothing waits, provided that `suits` and `columns` are on that GPU too.

    Args:
        boards: `"board"` observations, of shape (..., size).
        suits: Shape (..., 4). Suit `s` becomes `suits[s]`, with C, D, H and S as 0 to 3. Where columns are
            built in alternate colours, two suits of one colour must become two suits of one colour. None
            keeps the suits.
        columns: Shape (..., 8). Column `c` becomes column `columns[c]`. None keeps the order.
    """
    rules = Rules.of(rules)
    old_boards = check_boards_on_device(boards)
    if is_readable(old_boards):
        read_positions(rules, old_boards)  # This raises for boards of other rules.
    new_suits = _check_permutations("suits", suits, len(SUITS), old_boards)
    new_columns = _check_permutations("columns", columns, COLUMNS, old_boards)
    if rules.build == "alternate-colour" and suits is not None and is_readable(suits):
        _check_colours(to_numpy(suits))
    try:
        distinct = np.broadcast_shapes(new_suits.shape[:-1], new_columns.shape[:-1])
        batch = np.broadcast_shapes(old_boards.shape[:-1], distinct)
    except ValueError:
        raise InputError(
            "give one permutation for all boards or one for each, not "
            f"suits of shape {tuple(new_suits.shape)} and columns of shape {tuple(new_columns.shape)} "
            f"for boards of {tuple(old_boards.shape)}"
        ) from None

    new_boards = _permute_boards(*(_expand(array, batch) for array in (old_boards, new_suits, new_columns)))
    actions = _permute_actions(rules, _expand(new_suits, distinct), _expand(new_columns, distinct))
    return Permuted(new_boards, _expand(actions, batch))


def _check_permutations(name: str, given: ArrayLike | None, size: int, boards: Array) -> Array:
    """Return permutations of 0 to `size` − 1 along the last axis, or raise. None means the identity."""
    if given is None:
        return indices(size, like=boards)
    orders = as_indices(name, given, like=boards)
    if orders.shape[-1:] != (size,):
        raise InputError(f"{name} must be integers of shape (..., {size}), not {tuple(orders.shape)}")
    if is_readable(given):
        values = to_numpy(given)
        wrong = (np.sort(values) != np.arange(size)).any(axis=-1)
        if wrong.any():
            raise InputError(
                f"{name} must hold each of 0 to {size - 1} once, not {values[wrong][0].tolist()}"
            )
    return orders


def _check_colours(suits: NDArray[Any]) -> None:
    """Raise unless each permutation keeps the colour of every suit, or changes that of every suit."""
    changed = _IS_RED[suits] != _IS_RED
    wrong = changed.any(axis=-1) != changed.all(axis=-1)
    if wrong.any():
        raise InputError(
            f"suits={suits[wrong][0].tolist()} changes which cards build on which: "
            "clubs and spades (0 and 3) must become two suits of one colour"
        )


def _expand(array: Array, batch: tuple[int, ...]) -> Array:
    """A view of `array` with one row for each element of a batch of this shape."""
    return library_of(array).broadcast_to(array, (*batch, array.shape[-1]))


def _numbers(count: int, like: Array) -> Array:
    """The numbers from 0 to `count` − 1, once for each row of `like`."""
    return _expand(indices(count, like=like), like.shape[:-1])


def _new_cards(cards: Array, suits: Array) -> Array:
    renamed = card_of(rank(cards), gather(suits, suit(cards)))
    return library_of(cards).where(cards == NO_CARD, NO_CARD, renamed)


def _new_piles(piles: Array, columns: Array) -> Array:
    return library_of(piles).where(piles < COLUMNS, gather(columns, piles.clip(max=COLUMNS - 1)), piles)


def _permute_boards(boards: Array, suits: Array, columns: Array) -> Array:
    """Each place of a new board is read from its old place, which the inverse permutations give."""
    xp = library_of(boards)
    boards = as_indices("boards", boards, like=boards)
    old_suits, old_columns = suits.argsort(-1), columns.argsort(-1)

    old_heights = boards[..., HEIGHTS:TOP_RANKS]
    heights = gather(old_heights, _new_piles(_numbers(TOP_RANKS - HEIGHTS, boards), old_columns))
    pile, height = locate_cards(heights)
    old_ends = old_heights.cumsum(-1)
    old_starts = xp.concat([old_ends - old_heights, old_ends[..., -1:]], -1)
    cards = gather(boards, gather(old_starts, _new_piles(pile, old_columns)) + height)

    foundation = _numbers(STOCK_SIZE - TOP_RANKS, boards)
    top_ranks = gather(boards, TOP_RANKS + 2 * gather(old_suits, foundation // 2) + foundation % 2)
    old_cards = _new_cards(_numbers(PACK_SIZE, boards) + 1, old_suits)
    unseen = gather(boards, UNSEEN + old_cards - 1)

    place = _numbers(boards.shape[-1] - BOARD_SIZE, boards)  # It is empty without perfect information.
    column = place % COLUMNS
    stock = gather(boards, STOCK_CARDS + place - column + gather(old_columns, column))

    stock_size = boards[..., STOCK_SIZE:UNSEEN]
    parts = [_new_cards(cards, suits), heights, top_ranks, stock_size, unseen, _new_cards(stock, suits)]
    return xp.asarray(xp.concat(parts, -1), dtype=xp.uint8, device=boards.device)


def _permute_actions(rules: Rules, suits: Array, columns: Array) -> Array:
    moves = _expand(table_on_device(_move_of_action, rules, like=suits), suits.shape[:-1])
    source, target, detail = source_of(moves), target_of(moves), detail_of(moves)
    detail = library_of(moves).where(source == FOUNDATION, _new_cards(detail, suits), detail)
    target = library_of(moves).where(moves == DEAL, target, _new_piles(target, columns))
    new_moves = move_of(_new_piles(source, columns), target, detail)
    return table_on_device(_action_of_move, rules, like=suits)[new_moves]


def _move_of_action(rules: Rules) -> NDArray[np.int16]:
    moves: NDArray[np.int16] = compile_rules(rules)["move_of_action"][0]
    return moves[: len(action_moves(rules))]


def _action_of_move(rules: Rules) -> NDArray[np.int16]:
    actions: NDArray[np.int16] = compile_rules(rules)["action_of_move"][0]
    return actions
