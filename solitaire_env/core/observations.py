"""The types of observation, and a table of them by name. `board` and `features` define their layouts."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..board.layout import BOARD_SIZE, HIGHEST, MAX_STOCK, STOCK, UNSEEN, Bytes, are_boards, write_position
from ..engine.cards import KING, MAX_CARDS, NO_CARD, PACK_SIZE, SUITS, rank, suit
from ..engine.compiler import dtype_of, inline, member
from ..engine.compiler.intrinsics import copy_bytes, unsigned
from ..engine.moves import MAX_RUN, PILES
from ..engine.position import card_at, height
from ..features import dense, menu
from ..features.declarations import Floats
from ..features.dense_rows import describe_move, describe_position
from ..features.measures import ColumnCache, column_cache
from ..features.menu_rows import MenuScratch, describe_row
from ..features.summary import summarise
from .episode import Episode, Setup
from .menu import menu_move

Bounds: TypeAlias = tuple[float, NDArray[Any]]
"""The lowest value of any entry, and the highest value of each entry in the dtype of the observation."""
Writer: TypeAlias = Callable[[Setup, Episode, Any, NDArray[Any]], None]


class Observation(NamedTuple):
    bounds: Callable[[Setup], Bounds]
    write: Writer
    """An `@inline` kernel that fills one game's row, which is all zeros when it is called."""
    is_genuine: Callable[[NDArray[Any]], bool]
    """Whether an env could have returned these rows. False means that a wrapper has changed them."""
    scratch: np.dtype[np.void] = np.dtype([("unused", np.int8)])
    """The record that `write` gets as working memory. No two threads may share one."""
    menu_size: int | None = None
    """The default number of moves that it lists, or None if the actions are the full action table."""


def _board_bounds(setup: Setup) -> Bounds:
    return 0, HIGHEST[: None if setup.perfect_information else BOARD_SIZE]


@inline
def _write_board(setup: Setup, episode: Episode, scratch: Any, board: Bytes) -> None:
    position = episode.position
    write_position(position, board)
    copy_bytes(episode.unseen, 0, board, UNSEEN, PACK_SIZE)
    if setup.perfect_information:
        first = setup.rules.deck_size - position.stock_size
        copy_bytes(episode.deck, first, board, STOCK, position.stock_size)


_CARD = KING + len(SUITS)  # a card is its rank and its suit, each one-hot
_SHOWN = 5  # cards shown from the top of each pile
_PILE = (_SHOWN + 1) * _CARD + 3
_SCALED_HEIGHT = np.sqrt(np.arange(MAX_CARDS + 1) / MAX_CARDS)  # A GPU kernel cannot call the C library.

# The offset of each part of a `"onehot"` vector. The piles come first, at 0.
_NEARNESS = PILES * _PILE
_COPIES_UP = _NEARNESS + PACK_SIZE
_UNSEEN = _COPIES_UP + PACK_SIZE
_STOCK_SIZE = _UNSEEN + PACK_SIZE
_STOCK = _STOCK_SIZE + 1  # only under perfect information


def _onehot_bounds(setup: Setup) -> Bounds:
    return 0, np.ones(_STOCK + MAX_STOCK * _CARD * setup.perfect_information, np.float32)


def _is_onehot(given: Floats) -> bool:
    """Whether each pile is either marked as empty, or has a one-hot rank and suit for its top card."""
    piles = given[..., :_NEARNESS].reshape(-1, _PILE)
    return bool(
        np.isin(piles[:, :_CARD], (0, 1)).all() and (piles[:, :_CARD].sum(1) + 2 * piles[:, -1] == 2).all()
    )


@inline
def _mark_card(vector: Floats, start: int, card: int) -> None:
    if card != NO_CARD:
        vector[start + rank(card) - 1] = 1.0
        vector[start + KING + suit(card)] = 1.0


@inline
def _write_onehot(setup: Setup, episode: Episode, scratch: Any, vector: Floats) -> None:
    position = episode.position
    for pile in range(PILES):
        start = pile * _PILE
        run = position.runs[pile]
        for depth in range(_SHOWN):
            _mark_card(vector, start + depth * _CARD, card_at(position, pile, depth))
        if run:
            _mark_card(vector, start + _SHOWN * _CARD, card_at(position, pile, run - 1))
        vector[start + _PILE - 3] = run / MAX_RUN
        vector[start + _PILE - 2] = _SCALED_HEIGHT[height(position, pile)]
        vector[start + _PILE - 1] = run == 0
        for depth in range(height(position, pile)):
            index = _NEARNESS + card_at(position, pile, depth) - 1
            vector[index] = max(vector[index], 1 / (1 + depth))
    for card in range(1, PACK_SIZE + 1):
        for foundation in range(2):
            vector[_COPIES_UP + card - 1] += (position.foundations[suit(card), foundation] >= rank(card)) / 2
        vector[_UNSEEN + card - 1] = episode.unseen[card - 1] / 2
    vector[_STOCK_SIZE] = position.stock_size / MAX_STOCK
    if setup.perfect_information:
        first = setup.rules.deck_size - position.stock_size
        for index in range(position.stock_size):
            _mark_card(vector, _STOCK + index * _CARD, episode.deck[first + index])


_MENU_ROW = len(menu.ROW_NAMES)


def _menu_bounds(setup: Setup) -> Bounds:
    return -float(menu.LIMIT), np.full(setup.menu_size * _MENU_ROW + len(menu.CONTEXT_NAMES), menu.LIMIT)


def _is_menu(given: Floats) -> bool:
    """Whether every boolean feature has one of its two possible values."""
    return bool(np.isin(menu.split_menu(given).rows[..., : menu.ROW_FLAGS], (0, float(menu.ROW_SCALE))).all())


@inline
def _scale(numbers: Floats, scale: np.float32) -> None:
    for index in range(len(numbers)):
        numbers[index] = min(max(numbers[index] * scale, -menu.LIMIT), menu.LIMIT)


@inline
def _write_menu(setup: Setup, episode: Episode, scratch: MenuScratch, vector: Floats) -> None:
    listed = episode.menu.count * _MENU_ROW
    end = setup.menu_size * _MENU_ROW
    context = vector[end:]
    rows = vector[:end].view(menu.ROW)
    menu.describe_context(setup.rules, episode.position, episode.history.count, scratch, context)
    for row in range(episode.menu.count):
        describe_row(setup.rules, episode.position, menu_move(episode.menu, row), scratch, rows[row])
    _scale(context, menu.CONTEXT_SCALE)
    _scale(vector[:listed], menu.ROW_SCALE)
    for index in range(listed, end if listed else 0):
        vector[unsigned(index)] = vector[unsigned(index - listed)]


FEATURE_LIMIT = 100
"""No entry of a `"features"` observation has a larger magnitude. Most are between −3 and 3."""

_MOVE = len(dense.OWN_MOVE_NAMES)
_POSITION = len(dense.POSITION_NAMES)
# A move's own columns are the first columns of its row, apart from a gap that holds the context.
_OWN = dense.columns_of(dense.EXTENDED).own
_GAP_START = int(dense.columns_of(dense.EXTENDED).shared[0])
_GAP = int(_OWN[_GAP_START]) - _GAP_START
_DEAL = dense.OWN_MOVE_NAMES.index("move.deal")


class _FeatureScratch:
    rows: dense.DenseScratch = member(dtype_of(dense.DenseScratch))
    cache: ColumnCache = member(column_cache(0).dtype, 64)


def _features_bounds(setup: Setup) -> Bounds:
    return -FEATURE_LIMIT, np.full(setup.menu_size * _MOVE + _POSITION, FEATURE_LIMIT, np.float32)


def _is_features(given: Floats) -> bool:
    """Whether the flag that marks the deal move is 0 or 1 in every row."""
    return bool(np.isin(dense.split_features(given).moves[..., _DEAL], (0, 1)).all())


@inline
def _write_features(setup: Setup, episode: Episode, scratch: _FeatureScratch, vector: Floats) -> None:
    rules, position, rows = setup.rules, episode.position, scratch.rows
    summarise(rules, position, True, scratch.cache, rows.position, rows.summary)
    describe_position(rules, position, rows.summary, rows.position_row)
    _copy(rows.position_row.values, 0, vector, setup.menu_size * _MOVE, _POSITION)
    for row in range(episode.menu.count):
        move = menu_move(episode.menu, row)
        describe_move(rules, position, move, True, rows.summary, scratch.cache, rows.position, rows.move_row)
        values = rows.move_row.values
        _copy(values, 0, vector, row * _MOVE, _GAP_START)
        _copy(values, _GAP_START + _GAP, vector, row * _MOVE + _GAP_START, _MOVE - _GAP_START)


@inline
def _copy(origin: Floats, start: int, target: Floats, at: int, count: int) -> None:
    """Copy floats. On a GPU, `copy_bytes` would move them one byte at a time."""
    for index in range(count):
        target[unsigned(at + index)] = origin[unsigned(start + index)]


OBSERVATIONS = {
    "board": Observation(_board_bounds, _write_board, are_boards),
    "onehot": Observation(_onehot_bounds, _write_onehot, _is_onehot),
    "menu": Observation(_menu_bounds, _write_menu, _is_menu, dtype_of(MenuScratch), menu.MENU_SIZE),
    "features": Observation(_features_bounds, _write_features, _is_features, dtype_of(_FeatureScratch), 16),
}
