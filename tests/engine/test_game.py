"""Numbered deals, the notation of cards and moves, and the text format of a position."""

import copy
import pickle

import pytest
from model import deck_of
from support import all_cards, stock_reordered

from solitaire_env import Card, Game, IllegalMoveError, Move


@pytest.mark.parametrize(
    ("deal", "row"),
    [(0, "3D 8S JC 6C 4D 2H TC 7D"), (1, "6H 7H JC 8C KS 7D 6S 8C"), (2**63 - 1, "8D 2H 8D QS TS JS JD AC")],
)
def test_a_deal_number_keeps_its_deck(deal, row):
    assert " ".join(str(column[0]) for column in Game("titan", deal=deal).tableau) == row


@pytest.mark.parametrize("deal", [-1, 2**63, 1.0, "7", True])
def test_a_bad_deal_number_is_refused(deal):
    with pytest.raises(ValueError, match="deal number must be an integer"):
        Game("titan", deal=deal)


@pytest.mark.parametrize(
    ("deck", "cause"),
    [
        (deck_of(0)[1:], "got 103: 3D is missing"),
        (["8S", *deck_of(0)[1:]], "8S appears 3 times, 3D is missing"),
        (["1X", *deck_of(0)[1:]], "'1X' is not a card"),
        (7, "sequence of cards"),
    ],
)
def test_a_bad_deck_names_the_card(deck, cause):
    with pytest.raises(ValueError, match=cause):
        Game("titan", deck=deck)


@pytest.mark.parametrize("text", ["TH", "th", "10h", "10♥", " T♡ ", "10♥\ufe0f"])
def test_cards_are_read_as_people_write_them(text):
    assert Card.parse(text) == Card(10, "H")


@pytest.mark.parametrize("text", ["t2>t5:3", "t2>f", "t2>r:1", "r>t5:1", "r>f", "f7H>t5", "deal"])
def test_a_move_prints_as_it_is_read(text):
    assert str(Move.parse(text.upper())) == text


@pytest.mark.parametrize(
    "move",
    ["t8>t1:1", "t1>t2:0", "t1>t2:14", "t1>f:2", "f>t1", "fXX>t1", "", None, Move(9, -1), Move(0, 1, 300)],
)
def test_text_that_is_not_a_move_is_refused(move):
    with pytest.raises(IllegalMoveError, match="is not a move"):
        Game("titan", deal=0).play(move)


@pytest.mark.parametrize(
    "clone", [Game.copy, copy.copy, copy.deepcopy, lambda game: pickle.loads(pickle.dumps(game))]
)
def test_a_copy_is_independent(clone):
    game = Game("titan", deal=7)
    other = clone(game)
    assert (other, other.deal) == (game, 7)
    other.play("deal")
    assert (game.stock_size, other.stock_size) == (80, 72)


def test_redealing_does_not_depend_on_the_order_of_the_stock():
    game = Game("titan", deal=7)
    twin = Game("titan", deck=stock_reordered(deck_of(7), 24))
    assert game != twin
    assert game.redealt(1) == twin.redealt(1) != game.redealt(2)
    assert (game.redealt(1).tableau, all_cards(game.redealt(1))) == (game.tableau, all_cards(game))
    assert game.redealt(1).deal is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("t0: AH", "whole rows of 8"),
        ("t9: AH", "line 1: unknown label 't9'"),
        ("t0: AH\nt0: 2H", "line 2: t0 is given twice"),
        ("t0: AH AH AH", "AH appears 3 times"),
        ("foundations: AH AH AH", "two foundations"),
        ("rules: giant", "other rules"),
        ("foundations: KH TH\nreserve: AS", "no reserve"),
    ],
)
def test_an_impossible_position_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        Game.parse(text, "titan")
