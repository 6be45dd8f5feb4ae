"""Tokens that describe the cards and the actions, for attention and graph networks."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..board.arrays import Array, as_indices, gather, is_readable, library_of, locate_cards, table_on_device
from ..board.checks import check_boards_on_device
from ..board.layout import BOARD_SIZE, HEIGHTS, STOCK_CARDS, STOCK_SIZE, UNSEEN
from ..engine.cards import FOUNDATIONS, MAX_CARDS, NO_CARD, card_of, encode_card, rank, suit
from ..engine.checks import InputError
from ..engine.moves import FOUNDATION, PILES, STOCK, encode_move, source_of, target_of
from ..engine.rules import Rules, action_moves
from .declarations import FeatureGroup, feature, names_of

_NO_PILE = STOCK + 1
_NO_ROW = -1
_FIRST_OF_STOCK = PILES + FOUNDATIONS  # The rows of the piles and the foundations come before the stock's.


class CardToken(FeatureGroup):
    card: int = feature("The code of the card, from 1 to 52.")
    pile: int = feature("0 to 7 for a column, 8 for the reserve, 9 for a foundation and 10 for the stock.")
    height: int = feature("The number of cards under it.")
    depth: int = feature("The number of cards on top of it.")
    lies_on: int = feature("The code of the card under it, which is in the previous row, or 0.")


class ActionToken(FeatureGroup):
    source: int = feature("The pile that the cards leave, numbered as for card tokens.")
    target: int = feature("The pile that they go to. The move that deals a row goes from 10 to 11.")
    count: int = feature("The number of cards that move.")
    card: int = feature("The code of the card that comes back from a foundation, or 0 for any other move.")


CARD_TOKEN_NAMES = names_of(CardToken)
"""The names of the columns of `card_tokens`: `card`, `pile`, `height`, `depth` and `lies_on`."""
ACTION_TABLE_NAMES = names_of(ActionToken)
"""The names of the columns of `action_table`: `source`, `target`, `count` and `card`."""


def action_table(rules: str | Rules) -> NDArray[np.int32]:
    """Describe every action of the full action table, for policies that score an action from its parts.

    Piles 0 to 7 are the columns, 8 is the reserve, 9 the foundations and 10 the stock. The move that deals a
    row has the target 11. The card is the one that comes back from a foundation, or 0 for any other move. The
    result is an int32 array of shape (actions, 4), with the columns `ACTION_TABLE_NAMES`.
    """
    rows = []
    for move in action_moves(Rules.of(rules)):
        code = encode_move(move)
        parts = {
            "source": source_of(code),
            "target": _NO_PILE if move.source == "stock" else target_of(code),
            "count": move.count,
            "card": encode_card(move.card) if move.card else NO_CARD,
        }
        rows.append([parts[name] for name in ACTION_TABLE_NAMES])
    return np.array(rows, np.int32)


def card_tokens(boards: ArrayLike) -> Array:
    """Describe every card of `"board"` observations, for attention and graph networks.

    Piles are numbered as in `action_table`. The rows list the piles in that order, each from the bottom up.
    Unseen cards are sorted, and their height and depth are 0. With perfect information, the stock is a pile
    with its next card on top. The rows that a short pack does not use have the card 0 and the pile 11. Boards
    of shape (..., size) give an int32 array of shape (..., 104, 5), with the columns `CARD_TOKEN_NAMES`.

    A torch tensor gives a tensor on its device. On a GPU its values are not checked, so nothing waits.
    """
    checked = check_boards_on_device(boards)
    xp = library_of(checked)
    shows_stock = checked.shape[-1] > BOARD_SIZE

    # A group is a pile, a foundation, and then the whole stock or else the unseen copies of one card.
    stock_sizes = checked[..., STOCK_SIZE:UNSEEN] if shows_stock else checked[..., UNSEEN:BOARD_SIZE]
    sizes = xp.concat([checked[..., HEIGHTS:STOCK_SIZE], stock_sizes], -1)
    group, height = locate_cards(sizes)
    is_used = group < sizes.shape[-1]
    is_in_stock = is_used & (group >= _FIRST_OF_STOCK)
    is_on_foundation = (group >= PILES) & (group < _FIRST_OF_STOCK)
    depth = gather(sizes, group * is_used) - 1 - height

    if shows_stock:
        stock_card = gather(checked[..., STOCK_CARDS:], depth * is_in_stock)
        is_stacked = is_used
    else:
        stock_card = group - _FIRST_OF_STOCK + 1
        is_stacked = group < _FIRST_OF_STOCK
    foundation_card = card_of(height + 1, (group - PILES) >> 1)
    # The board's own cards are 0 after those of the piles, so each row has only one of these three terms.
    card = checked[..., :HEIGHTS] + foundation_card * is_on_foundation + stock_card * is_in_stock

    columns = {
        "card": card,
        "pile": xp.where(is_in_stock, STOCK, xp.where(is_used, group.clip(max=FOUNDATION), _NO_PILE)),
        "height": height * is_stacked,
        "depth": depth * is_stacked,
        "lies_on": xp.roll(card, 1, -1) * (is_stacked & (height > 0)),
    }
    tokens = xp.stack([columns[name] for name in CARD_TOKEN_NAMES], -1)
    return xp.asarray(tokens, dtype=xp.int32, device=checked.device)


def action_tokens(rules: str | Rules, boards: ArrayLike, actions: ArrayLike) -> Array:
    """For each action, find the card that it moves and the card that it covers, as rows of `card_tokens`.

    The card that moves is the leading card of a run, which is its bottom card. The covered card is the top
    card of the target column or foundation. The row is −1 where the board has no such card, as for `deal` or
    an empty column. An action need not be legal.

    If `boards` is a torch tensor, the result is a tensor on its device. On a GPU no values are checked, so
    nothing waits, provided that `actions` is on that GPU too.

    Args:
        boards: `"board"` observations, of shape (..., size).
        actions: Shape (..., k), or (k,) for the same actions on every board.

    Returns:
        An int64 array of shape (..., k, 2): the row of the leading card, and the row of the covered card.
    """
    checked = check_boards_on_device(boards)
    xp = library_of(checked)
    table = table_on_device(action_table, Rules.of(rules), like=checked)
    parts = table[_check_actions(actions, checked, len(table))]
    source, target, count, returning_card = (parts[..., column] for column in range(len(ACTION_TABLE_NAMES)))

    leading = _row_in_pile(checked, source, count)
    from_foundation = _row_on_foundation(checked, rank(returning_card), suit(returning_card))
    leading = xp.where(source == FOUNDATION, from_foundation, leading)

    card = gather(as_indices("boards", checked[..., :HEIGHTS], like=checked), leading.clip(0, MAX_CARDS - 1))
    on_foundation = _row_on_foundation(checked, rank(card) - 1, suit(card))
    goes_up = (target == FOUNDATION) & (leading != _NO_ROW)
    covered = xp.where(goes_up, on_foundation, _row_in_pile(checked, target, 1))
    return xp.stack([leading, covered], -1)


def _check_actions(actions: ArrayLike, boards: Array, limit: int) -> Array:
    """Return the actions with one row for each board, or raise."""
    given = as_indices("actions", actions, like=boards)
    batch = tuple(boards.shape[:-1])
    if given.ndim == 0 or tuple(given.shape[:-1]) not in (batch, ()):
        raise InputError(
            f"expected a row of actions for each board, or one row for all, not actions of shape "
            f"{tuple(given.shape)} for boards of shape {tuple(boards.shape)}"
        )
    if is_readable(given) and ((given < 0) | (given >= limit)).any():
        raise InputError(f"actions must be from 0 to {limit - 1} under these rules")
    return library_of(given).broadcast_to(given, (*batch, given.shape[-1]))


def _sizes_and_ends(boards: Array) -> tuple[Array, Array]:
    """For each pile and then each foundation, its number of cards, and the row that follows its top card."""
    sizes = as_indices("boards", boards[..., HEIGHTS:STOCK_SIZE], like=boards)
    return sizes, sizes.cumsum(-1)


def _row_in_pile(boards: Array, pile: Array, count: Array) -> Array:
    """The row of the lowest of the top `count` cards of a column or the reserve, or −1."""
    sizes, ends = _sizes_and_ends(boards)
    exists = (pile < PILES) & (count <= gather(sizes, pile))
    return library_of(boards).where(exists, gather(ends, pile) - count, _NO_ROW)


def _row_on_foundation(boards: Array, card_rank: Array, card_suit: Array) -> Array:
    """The row of a card that is on top of a foundation, or −1."""
    sizes, ends = _sizes_and_ends(boards)
    first = PILES + 2 * card_suit
    foundation = first + (gather(sizes, first) != card_rank)
    exists = (card_rank > 0) & (gather(sizes, foundation) == card_rank)
    return library_of(boards).where(exists, gather(ends, foundation) - 1, _NO_ROW)
