"""`solitaire analyse`, and `solitaire play --review`."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import read_lines, write_lines

from solitaire_agents import analyse_results, review_game, solve_position
from solitaire_agents.storage.files import locked
from solitaire_env import Game, Rules

PLAY = "play titan --deal 1 --rules short.toml --review game.html"


@pytest.fixture(autouse=True)
def _short_games(solitaire, monkeypatch):
    monkeypatch.setattr("solitaire_agents.analysis.review._OPENINGS", 4)  # Each is a whole play-out.
    monkeypatch.setattr("solitaire_agents.analysis.judge._SAMPLES", 4)
    Path("short.toml").write_text("ranks = 5\n")
    solitaire("evaluate titan --agent greedy --deals 3 --max-steps 60 --rules short.toml --out games.jsonl")


def saved_game():
    """The outcome and the moves in game.html."""
    page = Path("game.html").read_text(encoding="utf-8")
    data = json.loads(re.search(r'<script id="data".*?>(.*?)</script>', page)[1])
    moves = []
    for round_ in data["rounds"]:
        moves += [data["transfers"][number][-1] for number in round_["played"]["moves"]]
        if round_["played"]["deals"]:
            moves.append("deal")
    return re.search(r'id="outcome">(\w+)', page)[1], moves


def test_analyse_prints_the_analysis_of_a_file(solitaire):
    analysis = analyse_results("games.jsonl", samples=2)
    assert solitaire("analyse games.jsonl --samples 2").out == f"{analysis}\n"
    assert solitaire("analyse games.jsonl --samples 2 --json").out == f"{json.dumps(analysis.to_dict())}\n"


def test_analyse_prints_and_writes_the_review_of_a_game(solitaire):
    review = review_game("games.jsonl", 1)
    assert solitaire("analyse games.jsonl --deal 1").out == f"{review}\n"
    Path("game.html").write_text("old")
    result = solitaire("analyse games.jsonl --index 1 --json --html game.html --overwrite")
    assert json.loads(result.out) == review.to_dict()
    assert Path("game.html").read_text(encoding="utf-8") == review.to_html()
    record = read_lines("games.jsonl")[2]
    assert saved_game() == (record["outcome"], record["moves"])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("analyse false.jsonl", "fails the audit"),
        ("analyse false.jsonl --deal 1 --html game.html", "fails the audit"),
        ("analyse missing.jsonl --deal 1 --html game.html", "missing.jsonl"),
        ("analyse games.jsonl --deal 9 --html game.html", "deal 9 is not in it"),
        ("analyse games.jsonl --index 3", "none has the index 3"),
        ("analyse games.jsonl --deal 0 --index 0", "not both"),
        ("analyse false.jsonl --deal 1 --html short.toml", "short.toml exists"),
        ("analyse games.jsonl --deal 1 --html link.html --overwrite", "is the input"),
        ("analyse games.jsonl --deal 1 --html . --overwrite", "is not a file"),
        ("analyse games.jsonl --deal 1 --html nowhere/game.html", "no folder"),
        ("analyse games.jsonl --html game.html", "choose it with --deal"),
        ("analyse games.jsonl --deal 1 --overwrite", "requires --html"),
        ("analyse games.jsonl --deal 1 --samples 4", "apply to a whole file"),
        ("analyse games.jsonl --index 1 --workers 2", "apply to a whole file"),
        ("analyse games.jsonl --samples 0", "samples must be"),
        ("play titan --review games.jsonl", "games.jsonl exists"),
        ("play titan --review nowhere/game.html", "no folder"),
        ("play titan --review . --overwrite", "is not a file"),
        ("play titan --rules short.toml --review short.toml --overwrite", "is the input"),
        ("play titan --overwrite", "requires --review"),
    ],
)
def test_a_usage_error_prints_one_line_and_changes_no_file(solitaire, line, cause):
    header, first, *others = read_lines("games.jsonl")
    write_lines("false.jsonl", [header, first | {"moves": [], "outcome": "won"}, *others])
    Path("link.html").symlink_to("games.jsonl")
    files = {path: path.read_bytes() for path in Path().iterdir()}
    result = solitaire(line)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert cause in result.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == files


def test_a_game_does_not_start_while_its_review_file_is_locked(solitaire):
    with locked(Path("game.html")):
        result = solitaire(PLAY)
    assert result.out == ""
    assert "another command is writing" in result.err


@pytest.mark.parametrize(("typed", "moves"), [("q\n", []), ("d\nd\nu\nnonsense\n", ["deal"])])
def test_an_abandoned_game_is_reviewed_without_its_undone_moves(solitaire, typed, moves):
    assert solitaire(PLAY, stdin=typed).status == 0
    assert saved_game() == ("unfinished", moves)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_still_writes_the_review(solitaire, monkeypatch, name):
    lines, number = ["d", "d"], getattr(signal, name)
    monkeypatch.setattr("builtins.input", lambda _: lines.pop() if lines else signal.raise_signal(number))
    assert solitaire(PLAY).status == 128 + number
    assert saved_game() == ("unfinished", ["deal", "deal"])


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a pseudo-terminal")
@pytest.mark.slow
def test_closing_the_terminal_writes_the_review_and_leaves_no_lock():
    terminal, device = os.openpty()
    command = [sys.executable, "-m", "solitaire_agents", *PLAY.split()]
    with subprocess.Popen(command, stdin=device, stdout=device, stderr=device) as game:
        os.close(device)
        shown = b""
        os.write(terminal, b"d\nu\nu\nd\nnonsense\n")
        while b"is not a move" not in shown:
            shown += os.read(terminal, 4096)
        os.close(terminal)
        for _ in range(2):  # The terminal and the shell each send one.
            game.send_signal(signal.SIGHUP)
    assert saved_game() == ("unfinished", ["deal"])
    assert not list(Path().glob(".game*"))


@pytest.mark.parametrize(
    ("variant", "offered"), [("titan", ["three cards", "back from"]), ("imperial-guards", ["the reserve"])]
)
def test_the_help_offers_only_the_moves_of_the_game(solitaire, variant, offered):
    assert re.findall("three cards|the reserve|back from", solitaire(f"play {variant}").out) == offered


def test_a_won_game_is_reviewed(solitaire):
    moves = list(map(str, solve_position(Game(Rules.of("titan", ranks=5), deal=1), nodes=10_000).moves))
    assert "You won" in solitaire(PLAY, stdin="\n".join(moves)).out
    assert saved_game() == ("won", moves)


def test_a_game_without_a_legal_move_is_reviewed_as_lost(solitaire):
    moves = ["deal", "deal", "deal", "deal", "t2>t4:1", "t0>r:1"]
    solitaire("play miss-milligan --deal 115 --rules short.toml --review game.html", stdin="\n".join(moves))
    assert saved_game() == ("lost", moves)
