"""The engine is compared with two references: a plain Python model, and legal moves recorded from PySolFC."""

import gzip
import json
import os
import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from model import Model, deck_of
from support import ANY_RULES, RELEASED_VARIANTS, all_cards, legal

from solitaire_env import VARIANTS, Game, IllegalMoveError, SolitaireEnv

RECORDINGS = os.environ.get("SOLITAIRE_RECORDINGS") and Path(os.environ["SOLITAIRE_RECORDINGS"]).resolve()


def texts(piles):
    return [[str(card) for card in pile] for pile in piles]


@given(ANY_RULES | st.sampled_from(list(VARIANTS.values())), st.integers(0, 2**63 - 1))
def test_the_engine_plays_as_the_model_does_and_loses_no_card(rules, deal):
    game = Game(rules, deal=deal)
    model = Model(rules, deck_of(deal, rules.ranks))
    rng = random.Random(deal)
    table = SolitaireEnv(rules).moves
    for _ in range(150):
        moves, forward = model.moves_and_forward_moves()
        assert sorted(map(str, game.legal_moves())) == sorted(moves)
        assert texts([*game.tableau, game.reserve]) == list(model.piles.values())
        assert all_cards(game) == sorted(deck_of(0, rules.ranks))
        assert game.won == model.won
        if str(other := rng.choice(table)) not in moves:
            with pytest.raises(IllegalMoveError):
                game.play(other)
        if not moves:
            break
        move = rng.choice(sorted(forward if forward and rng.random() < 0.7 else moves))
        game.play(move)
        model.play(move)
    assert Game.parse(str(game)) == game
    assert legal(Game.parse(str(game))) == legal(game)


@pytest.mark.skipif(not RECORDINGS, reason="SOLITAIRE_RECORDINGS does not name a folder of PySolFC's games")
@pytest.mark.parametrize("variant", RELEASED_VARIANTS)
def test_legal_moves_equal_pysolfc(variant):
    lines = gzip.decompress((RECORDINGS / f"{variant}.jsonl.gz").read_bytes()).splitlines()
    assert lines
    for recording in map(json.loads, lines):
        game = Game(variant, deck=recording["deck"])
        final = recording["final"]
        for step in recording["steps"]:
            assert legal(game) == set(step["legal"])
            game.play(step["move"])
        assert texts([*game.tableau, game.reserve]) == [*final["tableau"], final["reserve"]]
        assert (game.foundation_cards, game.stock_size) == (final["foundation_cards"], final["stock"])
        assert game.won == recording["won"]
        assert legal(game) == (set() if game.won else set(final["legal"]))
