"""The parts for a network of one's own."""

import re

import gymnasium as gym
import numpy as np
import pytest
from model import deck_of
from support import IDS, ROOT, TITAN, position, stock_reordered

import solitaire_env as games
from solitaire_env import SolitaireEnv, action_table, card_tokens, move_features, position_features

GAME = position("titan", "KS 4H 9S 8H", "TD", "AC", "", foundations="2S")


def shown(game, **options):
    env = SolitaireEnv(game.rules, **options)
    board, info = env.reset(options={"game": game})
    return env, board, info["action_mask"]


def test_a_moves_columns_are_what_their_names_say():
    env, board, mask = shown(GAME)
    found = move_features("titan", board, mask)
    moves = [str(env.moves[action]) for action in found.actions]
    assert found.offsets.tolist() == [0, len(moves)]
    assert "t0>t3:1" in moves
    assert "t0>t4:1" not in moves
    row = dict(zip(found.names, found.features[moves.index("t0>t1:2")], strict=True))
    expected = {
        "move.onto_card": 1,
        "move.into_empty": 0,
        "move.rank": 9 / 13,
        "move.count": 2 / 4,
        "move.above_higher": 7 / 6,
        "source.height": 2 / 10,
        "source.top_rank": 4 / 13,
        "source.rank_under_run": 1,
        "target.one_run": 1,
        "target.lowest_rank": 10 / 13,
        "change.breaks": -1 / 2,
        "context.cards_up": 2 / 50,
        "context.empty_columns": 4 / 2,
        "context.one_row_left": 1,
    }
    assert {name: row[name] for name in expected} == pytest.approx(expected)


def test_a_positions_columns_are_what_their_names_say():
    found = position_features("titan", shown(GAME)[1])
    row = dict(zip(found.names, found.features[0], strict=True))
    expected = {"column3.empty": 1, "column4.empty": 0, "column6.height": 0.4, "reserve.empty": 1}
    expected |= {"rank13.on_table": 8 / 4, "rank1.on_table": 1 / 4, "context.stock": 8 / 48}
    assert {name: row[name] for name in expected} == pytest.approx(expected)


def test_every_column_has_its_own_name_and_a_place_in_the_docs():
    _, board, mask = shown(GAME)
    menu = games.split_menu(shown(GAME, observation="menu")[1])
    documented = set(re.findall(r"(\w+)`", (ROOT / "docs/features.md").read_text()))
    for names in (
        move_features("titan", board, mask).names,
        position_features("titan", board).names,
        menu.row_names,
        menu.context_names,
        games.CARD_TOKEN_NAMES,
        games.ACTION_TABLE_NAMES,
    ):
        assert len(set(names)) == len(names)
        assert {name.split(".")[-1] for name in names} - documented == set()


def test_masks_that_do_not_fit_their_boards_are_refused():
    _, board, mask = shown(GAME)
    with pytest.raises(ValueError, match=r"masks of shape \(2, 1153\)"):
        move_features("titan", [board, board], mask)


def test_tokens_say_where_each_card_lies():
    tokens = card_tokens(shown(GAME)[1])
    assert tokens[:3].tolist() == [[52, 0, 0, 3, 0], [15, 0, 1, 2, 52], [36, 0, 2, 1, 15]]
    assert tokens[tokens[:, 1] == 9].tolist() == [[4, 9, 0, 1, 0], [8, 9, 1, 0, 4]]
    assert np.bincount(tokens[:, 0]).tolist() == [0] + [2] * 52


@pytest.mark.parametrize("perfect", [False, True])
def test_tokens_show_the_stocks_order_only_under_perfect_information(perfect):
    env = gym.make(TITAN, rules={"ranks": 5}, perfect_information=perfect)
    decks = [deck_of(0, 5), stock_reordered(deck_of(0, 5), 24)]
    tokens = card_tokens([env.reset(options={"deck": deck})[0] for deck in decks])
    assert tokens.shape == (2, 104, 5)
    assert np.array_equal(*tokens) != perfect
    assert tokens[0, 24:, 1].tolist() == [10] * 16 + [11] * 64
    assert tokens[0, 24:40, 3].tolist() == (list(range(15, -1, -1)) if perfect else [0] * 16)


@pytest.mark.parametrize("env_id", IDS)
def test_the_action_table_is_the_envs_moves(env_id):
    env = gym.make(env_id).unwrapped
    piles = [*range(8), "reserve", "foundation", "stock", "tableau"]
    cards = [None, *(games.Card(rank, suit) for rank in range(1, 14) for suit in "CDHS")]
    rows = action_table(env.rules).tolist()
    assert (
        tuple(games.Move(piles[a], piles[b], count, cards[card]) for a, b, count, card in rows) == env.moves
    )
