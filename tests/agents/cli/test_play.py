"""Playing a game in the terminal."""

from pathlib import Path

import pytest

from solitaire_agents.cli.short_moves import read_move
from solitaire_env import Game


@pytest.mark.parametrize(
    ("line", "move"),
    [
        ("0 1", "t0>t1:2"),
        ("01", "t0>t1:2"),
        ("0 2", "t0>t2:2"),
        ("0 2 1", "t0>t2:1"),
        ("0 f", "t0>f"),
        ("10h 2", "fTH>t2"),
        ("d", "deal"),
        ("t0>t2", "t0>t2:1"),
    ],
)
def test_short_notation_is_parsed(line, move):
    game = Game.parse("foundations: KC KC KD KD KH TH KS TS\nt0: QH JS\nt1: QS JH KH KS", "titan")
    assert str(read_move(game, line)) == move


def test_play_explains_illegal_moves_and_can_undo(solitaire):
    out = solitaire("play titan --deal 0", stdin="0 1\n9 9\nu\nd\nu\nq\n").out
    for expected in (
        "5D does not go on 9D",
        "columns from 0 to 7",
        "nothing to undo",
        "stock 72",
        "Undid deal",
    ):
        assert expected in out
    assert out.rindex("stock 80") > out.rindex("stock 72")


@pytest.mark.slow
def test_following_the_hints_wins_a_game(solitaire, monkeypatch):
    Path("short.toml").write_text("ranks = 6\n")
    monkeypatch.setattr(
        "builtins.input", lambda prompt: prompt.splitlines()[0][6:] if prompt.startswith("Hint") else "h"
    )
    assert "You won" in solitaire("play imperial-guards --deal 1 --rules short.toml").out
