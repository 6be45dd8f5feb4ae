"""The `"onehot"` observation: the position as floats from 0 to 1."""

from typing import Any

import numpy as np

from ...board.layout import MAX_STOCK
from ...engine.cards import KING, MAX_CARDS, NO_CARD, PACK_SIZE, SUITS, rank, suit
from ...engine.compiler import inline
from ...engine.moves import MAX_RUN, PILES
from ...engine.position import card_at, height
from ...features.declarations import Floats
from ..episode import Episode, Setup
from .interface import Bounds, Observation

_CARD = KING + len(SUITS)  # a card is its rank and its suit, each one-hot
_SHOWN = 5  # cards shown from the top of each pile
# The offsets in a pile's part. The shown cards come first, at 0.
_LEADER = _SHOWN * _CARD  # the leading card of the top run
_RUN_LENGTH = _LEADER + _CARD
_HEIGHT = _RUN_LENGTH + 1
_IS_EMPTY = _HEIGHT + 1
_PILE = _IS_EMPTY + 1
_SCALED_HEIGHT = np.sqrt(np.arange(MAX_CARDS + 1) / MAX_CARDS)  # A GPU kernel cannot call the C library.

# The offset of each part of a `"onehot"` vector. The piles come first, at 0.
_NEARNESS = PILES * _PILE
_COPIES_UP = _NEARNESS + PACK_SIZE
_UNSEEN = _COPIES_UP + PACK_SIZE
_STOCK_SIZE = _UNSEEN + PACK_SIZE
_STOCK = _STOCK_SIZE + 1  # only under perfect information


def _onehot_bounds(setup: Setup) -> Bounds:
    stock_cards = MAX_STOCK if setup.perfect_information else 0
    return 0, np.ones(_STOCK + stock_cards * _CARD, np.float32)


def _is_onehot(given: Floats) -> bool:
    """Whether each pile is either marked as empty, or has a one-hot rank and suit for its top card."""
    piles = given[..., :_NEARNESS].reshape(-1, _PILE)
    top_cards, is_empty = piles[:, :_CARD], piles[:, _IS_EMPTY]
    marks = top_cards.sum(axis=1) + 2 * is_empty  # A card has two marks: its rank and its suit.
    return bool(np.isin(top_cards, (0, 1)).all() and (marks == 2).all())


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
            _mark_card(vector, start + _LEADER, card_at(position, pile, run - 1))
        vector[start + _RUN_LENGTH] = run / MAX_RUN
        vector[start + _HEIGHT] = _SCALED_HEIGHT[height(position, pile)]
        vector[start + _IS_EMPTY] = run == 0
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


ONEHOT = Observation(_onehot_bounds, _write_onehot, _is_onehot)
