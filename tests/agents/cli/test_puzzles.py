"""The commands that write puzzles, score agents on them, and score stored answers."""

import json
import signal
from pathlib import Path

import pytest
from support import read_lines

from solitaire_agents import (
    evaluate_puzzles,
    load_puzzles,
    make_puzzles,
)
from solitaire_agents.puzzles.selection import scoring_seed
from solitaire_env import (
    TRAINING_DEALS,
)


def test_the_commands_write_play_and_rescore_puzzles(solitaire):
    puzzles = make_puzzles("titan", 3, split="test")
    assert solitaire("puzzles titan --count 3 --split test --out puzzles.jsonl").status == 0
    assert [line["prompt"] for line in read_lines("puzzles.jsonl")] == [puzzle.prompt for puzzle in puzzles]
    expected = evaluate_puzzles("titan", "greedy", count=3)
    assert solitaire("evaluate titan --agent greedy --puzzles 3").out == f"{expected}\n"
    solitaire("evaluate titan --agent greedy --puzzles puzzles.jsonl --out answers.jsonl.gz")
    assert json.loads(solitaire("rescore answers.jsonl.gz --json").out)["mean_score"] == expected.mean_score
    before = Path("puzzles.jsonl").read_bytes()
    for line, cause in [
        ("puzzles titan --out puzzles.jsonl", "--overwrite"),
        (
            "evaluate titan --agent greedy --puzzles puzzles.jsonl --out puzzles.jsonl --overwrite",
            "is the input",
        ),
        ("evaluate titan --agent greedy --puzzles 3 --deals 3", "--puzzles"),
        ("evaluate titan --agent greedy --level 1", "--puzzles"),
        ("rescore puzzles.jsonl", "not a solitaire-answers file"),
    ]:
        result = solitaire(line)
        assert (result.status, cause in result.err) == (2, True), result.err
    assert Path("puzzles.jsonl").read_bytes() == before


def test_interrupted_puzzles_are_on_disk_and_resuming_plays_only_the_later_games(solitaire, monkeypatch):
    played = []

    def made_up_puzzles(rules, split, level, deal):
        """Two puzzles for each game, which take no search."""
        played.append(deal)
        if len(played) == 5:
            assert len(load_puzzles("puzzles.gz")) == 8
            signal.raise_signal(signal.SIGTERM)
        index = 2 * TRAINING_DEALS.index(deal)
        return [
            puzzle.model_copy(
                update={"split": split, "seed": scoring_seed(deal, puzzle.game.stock_size // 8)}
            )
            for puzzle in shipped[index : index + 2]
        ]

    shipped = make_puzzles("titan", 12, split="test")
    monkeypatch.setattr("solitaire_agents.puzzles.sets.puzzles_in_game", made_up_puzzles)
    line = "puzzles titan --count 11 --out puzzles.gz"
    stopped = solitaire(line)
    assert (stopped.status, "--resume" in stopped.err) == (128 + signal.SIGTERM, True)
    assert solitaire(f"{line} --resume").status == 0
    assert TRAINING_DEALS[2] not in played[5:]
    assert load_puzzles("puzzles.gz") == make_puzzles("titan", 11)


@pytest.mark.parametrize(
    ("first", "second"),
    [("--level 2", ""), ("", "--level 2"), ("--split test-v1", ""), ("", "--count 2")],
)
def test_other_settings_cannot_resume_a_file_of_puzzles(solitaire, first, second):
    line = "puzzles titan --split test --count 8 --out puzzles.jsonl"
    solitaire(f"{line} {first}")
    before = Path("puzzles.jsonl").read_bytes()
    result = solitaire(f"{line} {second} --resume")
    assert (result.status, "cannot resume" in result.err) == (2, True)
    assert Path("puzzles.jsonl").read_bytes() == before
