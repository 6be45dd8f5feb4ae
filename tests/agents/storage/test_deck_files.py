"""Files of decks."""

import json
from pathlib import Path

import pytest
from model import deck_of
from support import read_lines

from solitaire_agents import check_results, evaluate_agent


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_load_in_common_encodings_and_notations(encoding):
    plain = evaluate_agent("titan", "greedy", deals=3, max_episode_steps=40, out="plain.jsonl")
    decks = [
        ", ".join(deck_of(0)).lower().replace("t", "10"),
        "\t".join(deck_of(1)).translate(str.maketrans("CDHS", "♣♦♥♠")) + "  # mine",
        json.dumps(deck_of(2)),
    ]
    Path("decks.txt").write_text("# my decks\r\n\r\n,,,\r\n" + "\r\n".join(decks), encoding, newline="")
    evaluate_agent("titan", "greedy", decks="decks.txt", max_episode_steps=40, out="decks.jsonl")
    games = read_lines("decks.jsonl")[1:]
    assert [game["deck"] for game in games] == [deck_of(deal) for deal in range(3)]
    assert [game["moves"] for game in games] == [game["moves"] for game in read_lines("plain.jsonl")[1:]]
    text = Path("plain.jsonl").read_text().replace("\n", "\r\n\r\n# a note\r\n").replace('"deal",', '"DEAL",')
    Path("saved.jsonl").write_text(text, encoding, newline="")
    audit = check_results("saved.jsonl")
    assert (audit.faults, audit.evaluation.outcomes) == ([], plain.outcomes)


def pysol_board(deck):
    columns = [f"<{deck[n]}> <{deck[n + 8]}> {deck[n + 16]}" for n in range(8)]
    return "\n".join([f"Talon: {' '.join(deck[24:])}", *columns, ""])


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", " \r\n\r\n")]
)
def test_boards_are_read_as_their_decks(encoding, newline):
    text = pysol_board(deck_of(0)) + " ".join(deck_of(1)) + "\n# mine\n" + pysol_board(deck_of(2)).lower()
    Path("boards.txt").write_text(text.replace("\n", newline), encoding, newline="")
    evaluate_agent("titan", "random", decks="boards.txt", max_episode_steps=1, out="games.jsonl")
    assert [game["deck"] for game in read_lines("games.jsonl")[1:]] == [deck_of(deal) for deal in range(3)]


def test_a_board_that_lacks_a_column_is_refused():
    Path("board.txt").write_text("\n".join(pysol_board(deck_of(0)).splitlines()[:-1]))
    with pytest.raises(ValueError, match="line 1: a board has its talon and then 8 columns"):
        evaluate_agent("titan", "random", decks="board.txt")


def test_a_separator_line_is_no_deck():
    Path("decks.csv").write_text("sep=;\n" + ";".join(deck_of(0)))
    result = evaluate_agent("titan", "random", decks="decks.csv", max_episode_steps=1)
    assert [game["deal"].split() for game in result.records()] == [deck_of(0)]
