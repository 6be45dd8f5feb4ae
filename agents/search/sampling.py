"""Sampling the next row of cards from a board's unseen cards."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from solitaire_env.engine.deals import Cards, shuffle
from solitaire_env.engine.moves import COLUMNS
from solitaire_env.engine.random import state_from

from .boards import Boards, unseen_cards


def independent_rows(board: Boards, seed: int) -> Iterator[Cards]:
    """An endless series of rows of cards that the stock could deal next."""
    unseen = unseen_cards(board)
    for sample in count():
        yield _shuffled(unseen, seed, sample)[:COLUMNS]


def stratified_rows(board: Boards, seed: int) -> Iterator[Cards]:
    """Like `independent_rows`, but the first rows of `stratified_stocks`."""
    return (stock[:COLUMNS] for stock in stratified_stocks(board, seed))


def stratified_stocks(board: Boards, seed: int) -> Iterator[Cards]:
    """An endless series of orders of the stock, by Latin hypercube sampling, for means of lower variance.

    With n unseen cards, each block of n stocks has every card at every place exactly once.
    """
    unseen = unseen_cards(board)
    places = np.arange(len(unseen), dtype=np.int8)
    for block in count():
        cards = _shuffled(unseen, seed, 2 * block)
        offsets = _shuffled(places, seed, 2 * block + 1).astype(np.int64)
        yield from cards[(places[:, None] + offsets) % len(cards)]


def _shuffled(cards: Cards, seed: int, sample: int) -> Cards:
    result = cards.copy()
    shuffle(result, state_from(seed + (len(cards) << 32) + sample))
    return result
