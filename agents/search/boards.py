"""Batches of boards: checking them, playing actions on them, and dealing sampled cards onto them."""

from collections.abc import Iterator
from itertools import count
from typing import TypeAlias
from zlib import crc32

import numpy as np
from numpy.typing import ArrayLike, NDArray

from solitaire_env.board.layout import BOARD_SIZE, STOCK_SIZE, UNSEEN, read_board, write_position
from solitaire_env.board.reading import read_positions
from solitaire_env.engine.cards import MAX_CARDS, PACK_SIZE
from solitaire_env.engine.checks import InputError, to_numpy
from solitaire_env.engine.compiler import Records, kernel
from solitaire_env.engine.compiler.intrinsics import copy_bytes
from solitaire_env.engine.deals import Cards, mix, shuffle, state_from
from solitaire_env.engine.moves import COLUMNS, DEAL
from solitaire_env.engine.play import deal_row, move_cards
from solitaire_env.engine.position import POSITION
from solitaire_env.engine.rules import Rules, compile_rules

Boards: TypeAlias = NDArray[np.uint8]
"""Valid `"board"` observations without the stock's order, in a contiguous array of shape (n, 174)."""
Indices: TypeAlias = NDArray[np.int64]


def as_boards(rules: Rules, observations: ArrayLike) -> Boards:
    """Check one board or a batch against the rules, and remove the stock's order if it is shown."""
    given = to_numpy(observations)
    if given.ndim > 2:
        raise InputError(f"expected one board or a list of them, not shape {given.shape}")
    read_positions(rules, given)
    return np.array(np.atleast_2d(given)[:, :BOARD_SIZE], np.uint8, order="C")


def rows_left(boards: Boards) -> Indices:
    """The number of rows of cards in each board's stock."""
    return boards[..., STOCK_SIZE].astype(np.int64) // COLUMNS


def unseen_cards(board: Boards) -> Cards:
    """The cards in one board's stock, sorted."""
    return np.arange(1, PACK_SIZE + 1, dtype=np.int8).repeat(board[UNSEEN:BOARD_SIZE])


def deal_rows(rules: Rules, boards: Boards, rows: Cards) -> Boards:
    """The boards after a deal. `rows` has eight unseen cards for each board, or one such row for all."""
    dealt = boards.copy()
    scratch = np.empty(1, POSITION), np.empty(MAX_CARDS, np.int8)
    _deal_rows(compile_rules(rules), dealt, np.ascontiguousarray(rows).reshape(-1, COLUMNS), *scratch)
    return dealt


def play_actions(rules: Rules, boards: Boards, actions: NDArray[np.int64]) -> None:
    """Play a legal action on each board, in place. The deal changes nothing: its cards are not known."""
    _play_actions(compile_rules(rules), boards, actions, np.empty(1, POSITION))


@kernel
def _deal_rows(compiled: Records, boards: Boards, rows: Cards, positions: Records, deck: Cards) -> None:
    rules = compiled[0]
    position = positions[0]
    for index in range(len(boards)):
        board = boards[index]
        row = rows[index % len(rows)]
        read_board(rules, board, position)
        copy_bytes(row, 0, deck, rules.deck_size - position.stock_size, COLUMNS)
        deal_row(rules, position, deck)
        write_position(position, board)
        for card in row:
            board[UNSEEN + card - 1] -= 1


@kernel
def _play_actions(compiled: Records, boards: Boards, actions: NDArray[np.int64], positions: Records) -> None:
    rules = compiled[0]
    for index in range(len(boards)):
        move = int(np.int64(rules.move_of_action[actions[index]]))
        if move != DEAL:
            read_board(rules, boards[index], positions[0])
            move_cards(rules, positions[0], move)
            write_position(positions[0], boards[index])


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
    hashes = map(crc32, map(bytes, boards[:, UNSEEN:BOARD_SIZE]), seeds.tolist())
    states = np.fromiter(hashes, np.uint64).repeat(counts) << np.uint64(32)
    _shuffle_rows(stocks, states + places_in_groups(counts).astype(np.uint64))
    return stocks


def places_in_groups(counts: Indices) -> Indices:
    """For consecutive groups of `counts` items, each item's place in its group."""
    places: Indices = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
    return places


def _shuffled(cards: Cards, seed: int, sample: int) -> Cards:
    result = cards.copy()
    shuffle(result, state_from(seed + (len(cards) << 32) + sample))
    return result


@kernel
def _shuffle_rows(stocks: Cards, states: NDArray[np.uint64]) -> None:
    for row in range(len(stocks)):
        shuffle(stocks[row], mix(states[row]))
