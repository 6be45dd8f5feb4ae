"""Each rule, on a hand-built position."""

import pytest
from support import legal, position

from solitaire_env import VARIANTS, Game, IllegalMoveError, Rules

TITAN = "titan"
GUARDS = "imperial-guards"
CLASSIC = "imperial-guards-classic"


def refusal(game, move):
    before = game.copy()
    assert move not in legal(game)
    with pytest.raises(IllegalMoveError) as error:
        game.play(move)
    assert game == before
    return str(error.value)


@pytest.mark.parametrize(("variant", "rows"), [(TITAN, 3), (GUARDS, 1)])
def test_the_opening_has_its_rows(variant, rows):
    game = Game(variant, deal=0)
    assert [len(column) for column in game.tableau] == [rows] * 8
    assert game.stock_size == 104 - 8 * rows


def test_titan_builds_down_in_alternate_colours():
    game = position(TITAN, "7H", "8S", "8D", "9C")
    assert "t0>t1:1" in legal(game)
    assert "other colour" in refusal(game, "t0>t2:1")
    assert "one rank lower" in refusal(game, "t0>t3:1")


def test_imperial_guards_builds_down_in_any_suit():
    game = position(GUARDS, "7H", "8S", "8H", "7C")
    assert {"t0>t1:1", "t0>t2:1"} <= legal(game)
    assert "one rank lower" in refusal(game, "t0>t3:1")


@pytest.mark.parametrize("variant", [TITAN, GUARDS])
def test_ranks_do_not_wrap(variant):
    assert "KH does not go on AS" in refusal(position(variant, "KH", "AS"), "t0>t1:1")


def test_a_titan_run_moves_whole_or_in_part():
    game = position(TITAN, "2C 9S 8H 7C", "TD", "9C")
    assert {"t0>t1:3", "t0>t2:2"} <= legal(game)
    assert "9S is not built on 2C" in refusal(game, "t0>t3:4")
    game.play("t0>t1:3")
    assert str(game.tableau[:2]) == "((2C,), (TD, 9S, 8H, 7C))"


def test_imperial_guards_moves_one_card():
    assert "only one card" in refusal(position(GUARDS, "9S 8H", "TD"), "t0>t1:2")


def test_an_empty_column_takes_any_card_or_run():
    assert {"t0>t1:1", "t0>t1:2"} <= legal(position(TITAN, "2C 9S 8H"))
    assert "t0>t1:1" in legal(position(GUARDS, "2C 9S 8H"))


def test_miss_milligan_fills_a_column_with_kings_only():
    game = position("miss-milligan", "2C KS QH")
    assert "t0>t1:2" in legal(game)
    assert "only rank K" in refusal(game, "t0>t1:1")


@pytest.mark.parametrize("variant", [TITAN, GUARDS])
def test_each_suit_has_two_foundations_built_up_from_the_ace(variant):
    game = position(variant, "AH", "4H", "3H", "2S", foundations="3H")
    assert {move for move in legal(game) if move.endswith(">f")} == {"t0>f", "t1>f"}
    assert "no foundation is ready for 3H" in refusal(game, "t2>f")
    game.play("t0>f")
    assert [len(pile) for pile in game.foundations] == [0, 0, 0, 0, 3, 1, 0, 0]


def test_titan_takes_a_top_card_back_also_to_an_empty_column():
    game = position(TITAN, "4S", "3C", foundations="3H")
    assert {"f3H>t0", "f3H>t2"} <= legal(game)
    assert "2H is not on top" in refusal(game, "f2H>t1")


def test_cards_never_come_back_in_imperial_guards():
    assert "never come back" in refusal(position(GUARDS, "4S", foundations="3H"), "f3H>t0")


def test_giant_takes_back_only_once_the_stock_is_empty():
    assert "stock is empty" in refusal(position("giant", "4S", foundations="3H"), "f3H>t0")
    assert "f3H>t0" in legal(position("giant", "4S", foundations="3H", stock=0))


def test_the_imperial_guards_reserve_holds_one_card_at_any_time():
    game = position(GUARDS, "5C AH", "2S")
    game.play("t0>r:1")
    assert {"r>f", "r>t1:1", "r>t2:1"} <= legal(game)
    assert "reserve is taken" in refusal(game, "t0>r:1")


def test_titan_has_no_reserve():
    assert "no reserve" in refusal(position(TITAN, "5C"), "t0>r:1")


def test_the_classic_reserve_takes_a_run_once_the_stock_is_empty_and_releases_its_top_card():
    assert "stock is empty" in refusal(position(CLASSIC, "9S 8H"), "t0>r:2")
    game = position(CLASSIC, "9S 8H", "9C", stock=0)
    game.play("t0>r:2")
    assert {"r>t1:1", "r>t0:2"} <= legal(game)


@pytest.mark.parametrize("variant", [TITAN, GUARDS])
def test_a_deal_covers_every_column_and_there_is_one_pass(variant):
    game = position(variant, "5C")
    game.play("deal")
    assert [len(column) for column in game.tableau[:7]] == [2, 1, 1, 1, 1, 1, 1]
    assert "stock is empty" in refusal(game, "deal")


@pytest.mark.parametrize(
    ("variant", "columns", "more", "may_deal"),
    [
        (TITAN, ["AH"], {}, False),
        (TITAN, ["2C 7H", "8S"], {}, False),
        (TITAN, ["8C 7H", "8S"], {}, True),
        (TITAN, ["4S"], {"foundations": "3H"}, True),
        (GUARDS, ["8C 7H", "8S"], {}, True),
        (GUARDS, ["8S"], {"reserve": "7S"}, False),
    ],
    ids=["up", "onto a card", "already built", "taking back", "built in any suit", "from the reserve"],
)
def test_with_deal_when_stuck_only_forward_moves_block_dealing(variant, columns, more, may_deal):
    game = position(Rules.of(variant, deal_when="stuck"), *columns, **more)
    assert ("deal" in legal(game)) == may_deal


def test_the_last_foundation_move_wins_and_leaves_no_legal_move():
    game = Game.parse("foundations: KC KC KD KD KH KH KS QS\nt3: KS", TITAN)
    assert not game.won
    game.play("t3>f")
    assert game.won
    assert game.legal_moves() == []
    assert "won" in refusal(game, "fKS>t0")


@pytest.mark.parametrize("variant", VARIANTS)
def test_one_column_holds_all_the_cards(variant):
    game = position(variant, stock=0)
    assert len(game.tableau[7]) == 104
    game.play("t7>t0:1")
    game.play("t7>t1:1")
    assert [len(column) for column in game.tableau] == [1, 1, 0, 0, 0, 0, 0, 102]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"ranks": 14}, "ranks must be"),
        ({"ranks": 3}, "must exceed opening_rows"),
        ({"ranks": 5.0}, "integer"),
        ({"opening_rows": 0}, "opening_rows"),
        ({"deal_when": "stuk"}, "did you mean 'stuck'"),
        ({"move_runs": "no"}, "True or False"),
        ({"rank": 5}, "did you mean 'ranks'"),
    ],
)
def test_impossible_rules_are_refused(fields, cause):
    with pytest.raises(ValueError, match=cause):
        Rules.of(TITAN, **fields)
