"""The move-scoring policy's features. Trained weights depend on every number."""

import hashlib

import numpy as np
import pytest
from support import RELEASED_VARIANTS, action_of, position

from solitaire_env import VARIANTS, SolitaireEnv, SolitaireVectorEnv, move_features, position_features
from solitaire_env.board.candidates import find_candidates
from solitaire_env.features.dense import BASIC, EXTENDED, describe_moves, describe_positions


def digest_of_features(widths):
    """Over games of the released variants, whose moves a fixed rule picks."""
    digest = hashlib.sha256()
    for variant in RELEASED_VARIANTS:
        rules = VARIANTS[variant]
        envs = SolitaireVectorEnv(4, variant)
        boards, info = envs.reset(seed=0)
        for step in range(200):
            found = find_candidates(rules, boards, info["action_mask"])
            digest.update(describe_moves(rules, found, widths).tobytes())
            digest.update(describe_positions(rules, found.positions, widths).tobytes())
            choices = np.minimum(step % 2, np.diff(found.offsets) - 1)
            boards, *_, info = envs.step(found.actions[found.offsets[:-1] + choices])
    return digest.hexdigest()[:16]


@pytest.mark.parametrize(("widths", "digest"), [(BASIC, "7804a8a59906f89d"), (EXTENDED, "00589b1e8f75f3dd")])
def test_the_features_are_those_that_were_released(widths, digest):
    assert digest_of_features(widths) == digest


def seen(variant, *columns, **parts):
    env = SolitaireEnv(variant)
    board, info = env.reset(options={"game": position(variant, *columns, **parts)})
    return env, board, info["action_mask"]


def quiet_changes(variant, *columns):
    """By move, its change to each measure of the quiet position."""
    env, board, mask = seen(variant, *columns)
    found = move_features(variant, board, mask)
    columns = {
        name.removeprefix("quiet_change."): at for at, name in enumerate(found.names) if "_change." in name
    }
    return {
        str(env.moves[action]): {name: 2 * row[at] for name, at in columns.items()}
        for action, row in zip(found.actions, found.features, strict=True)
    }


def test_a_move_is_credited_with_the_forward_moves_that_it_opens():
    changes = quiet_changes("titan", "2S AS 5H", "9C 3D")
    assert (changes["t0>t2:1"]["cards_up"], changes["t1>t2:1"]["cards_up"]) == (2, 0)
    assert (changes["t0>t2:1"]["empty_columns"], changes["t1>t2:1"]["empty_columns"]) == (0, -1)


def test_a_forward_move_that_would_be_played_anyway_changes_nothing_but_the_count():
    changes = quiet_changes("titan", "9C 5H", "6S")["t0>t1:1"]
    assert {name: change for name, change in changes.items() if change} == {"moves_played": -1}


def test_obstacles_see_homes_and_kings():
    changes = quiet_changes("titan", "6S 9D", "2C 5H", "3C KD")
    assert changes["t2>t3:1"]["king_breaks"] == -1
    assert changes["t1>t3:1"]["king_breaks"] == 0
    assert changes["t0>t3:1"]["homes_one_deep"] == -1  # the Five reaches its Six


@pytest.mark.parametrize(("reserve", "moves"), [("", 1), ("3H", 0)])
def test_a_run_of_single_cards_counts_as_movable_if_free_places_would_carry_it(reserve, moves):
    env, board, _ = seen("imperial-guards", "2C 7H 6H", "8S", "TC", "TC", "TD", "TD", "TH", reserve=reserve)
    found = position_features(env.rules, board)
    assert 8 * found.features[0, found.names.index("quiet.moves_played")] == moves


def test_the_extended_features_follow_the_basic_ones_and_have_names():
    env, board, mask = seen("titan", "AS 2C 5H", "6S", "4C KD")
    moves, positions = move_features("titan", board, mask), position_features("titan", board)
    assert (len(moves.names), len(positions.names)) == EXTENDED
    basic = describe_moves(env.rules, find_candidates(env.rules, board, mask), BASIC)
    np.testing.assert_array_equal(moves.features[:, : BASIC.moves], basic)
    row = moves.features[moves.actions.tolist().index(action_of(env, "t0>t1:1"))]
    named = dict(zip(moves.names, row, strict=True))
    assert (named["uncovered.up_near"], named["quiet.moves_played"]) == (1 / 2, 1 / 8)
    assert named["moved_top.children_near"] > 1 / 2  # the Four of Clubs, and those deep in the last column
    assert positions.features[0, positions.names.index("quiet.breaks")] == -1 / 4
