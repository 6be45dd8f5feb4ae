"""Sampled orders of the stock."""

from collections import Counter
from itertools import islice

import numpy as np
import pytest
from support import board_of

from solitaire_agents.search.stocks import sample_stocks, stratified_stocks, unseen_cards
from solitaire_env import Game


def board_after(rows_dealt):
    game = Game("titan", deal=1_000_000)
    for _ in range(rows_dealt):
        game.play("deal")
    return board_of(game)


@pytest.mark.parametrize("rows_dealt", [0, 8, 9])
def test_a_block_of_stratified_rows_deals_every_card_onto_every_column_once(rows_dealt):
    board = board_after(rows_dealt)
    unseen = unseen_cards(board)
    first, second = np.split(np.array(list(islice(stratified_stocks(board, 5), 2 * len(unseen))))[:, :8], 2)
    assert (first != second).any()
    for block in (first, second):
        assert (np.sort(block, axis=0) == unseen[:, None]).all()
        assert all(Counter(row) <= Counter(unseen) for row in block)


def test_sampled_stocks_are_uniform_shuffles_of_the_unseen_cards():
    board = board_after(8)[None]
    stocks = sample_stocks(board, np.array([4000]), np.array([7]))
    cards, copies = np.unique(unseen_cards(board[0]), return_counts=True)
    assert (np.sort(stocks) == unseen_cards(board[0])).all()
    assert abs((stocks[:, :, None] == cards).mean(axis=0) - copies / 16).max() < 0.025
    assert (stocks != sample_stocks(board, np.array([4000]), np.array([8]))).any(axis=1).all()
