"""Batches of boards: checking them, playing actions on them, and dealing rows of cards onto them."""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from solitaire_env import Simulator
from solitaire_env.board.layout import BOARD_SIZE, STOCK_SIZE, UNSEEN, read_board, write_position
from solitaire_env.board.reading import read_positions
from solitaire_env.engine.cards import MAX_CARDS
from solitaire_env.engine.checks import InputError, to_numpy
from solitaire_env.engine.compiler import Records, kernel
from solitaire_env.engine.compiler.intrinsics import copy_bytes
from solitaire_env.engine.deals import Cards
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


def deal_openings(rules: Rules, deals: ArrayLike) -> tuple[Boards, Cards]:
    """The opening boards of numbered deals and their stocks, from which play-outs can start."""
    simulator = Simulator(rules, perfect_information=True)
    observations = simulator.observe(simulator.start(deals)).observations
    boards = observations[:, :BOARD_SIZE].copy()
    stock_size = boards[0, STOCK_SIZE]
    stocks = observations[:, BOARD_SIZE:][:, :stock_size].astype(np.int8)
    return boards, stocks


def deal_rows(rules: Rules, boards: Boards, rows: Cards) -> Boards:
    """The boards after the deal move. `rows` has eight unseen cards for each board, or one row for all."""
    dealt = boards.copy()
    rows = np.ascontiguousarray(rows).reshape(-1, COLUMNS)
    _deal_rows(compile_rules(rules), dealt, rows, np.empty(1, POSITION), np.empty(MAX_CARDS, np.int8))
    return dealt


def play_actions(rules: Rules, boards: Boards, actions: NDArray[np.int64]) -> None:
    """Play a legal action on each board, in place. The deal move is skipped: its cards are not known."""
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
