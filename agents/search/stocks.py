"""Sampled orders of the stock, made from the cards that a board has not shown yet."""

from collections.abc import Iterator
from itertools import count
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from solitaire_env.board.layout import BOARD_SIZE, UNSEEN
from solitaire_env.engine.cards import PACK_SIZE
from solitaire_env.engine.compiler import kernel
from solitaire_env.engine.deals import Cards, mix, shuffle, state_from

from .boards import Boards, Indices


def unseen_cards(board: Boards) -> Cards:
    """The cards in one board's stock, sorted."""
    return np.arange(1, PACK_SIZE + 1, dtype=np.int8).repeat(board[UNSEEN:BOARD_SIZE])


def independent_stocks(board: Boards, seed: int) -> Iterator[Cards]:
    """An endless series of random orders of one board's stock."""
    unseen = unseen_cards(board)
    return (_shuffled(unseen, seed, sample) for sample in count())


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


def sample_stocks(boards: Boards, counts: Indices, seeds: Indices) -> Cards:
    """`counts[i]` shuffles of the unseen cards of board i, one a row, with each board's rows together.

    They depend only on the board's unseen cards and its 32-bit seed. So the positions of one round get the
    same shuffles, as common random numbers.
    """
    stocks = np.array([unseen_cards(board) for board in boards]).repeat(counts, axis=0)
    unseen = boards[:, UNSEEN:BOARD_SIZE]
    hashes = [crc32(cards.tobytes(), seed) for cards, seed in zip(unseen, seeds.tolist(), strict=True)]
    # A shuffle's state has its board's hash in the high half, and its own number in the low half.
    states = np.array(hashes, np.uint64).repeat(counts) << np.uint64(32)
    _shuffle_rows(stocks, states + places_in_groups(counts).astype(np.uint64))
    return stocks


def places_in_groups(counts: Indices) -> Indices:
    """For consecutive groups of `counts` items, each item's place in its group."""
    group_starts = counts.cumsum() - counts
    places: Indices = np.arange(counts.sum()) - group_starts.repeat(counts)
    return places


def _shuffled(cards: Cards, seed: int, sample: int) -> Cards:
    result = cards.copy()
    shuffle(result, state_from(seed + (len(cards) << 32) + sample))
    return result


@kernel
def _shuffle_rows(stocks: Cards, states: NDArray[np.uint64]) -> None:
    for row in range(len(stocks)):
        shuffle(stocks[row], mix(states[row]))
