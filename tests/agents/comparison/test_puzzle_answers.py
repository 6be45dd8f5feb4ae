"""Comparing answers to puzzles."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from support import read_lines, write_lines

from solitaire_agents import compare_agents, evaluate_agent, evaluate_puzzles
from solitaire_env import TextInterface

answer = partial(evaluate_puzzles, "titan", count=4, split="test-v1")
A = [0.0, 0.5, 1.0, -1.0]
B = [0.25, 0.5, 0.75, 0.5]


@pytest.fixture(scope="module")
def lines(tmp_path_factory):
    path = tmp_path_factory.mktemp("answers") / "random.jsonl"
    answer("random", out=path)
    return read_lines(path)


@pytest.fixture(autouse=True)
def _files(lines):
    """Two files with known scores. The second has the puzzles in another order."""
    header, *records = lines
    a, b = ([one | {"score": score} for one, score in zip(records, own, strict=True)] for own in (A, B))
    write_lines("a.jsonl", [header, *a])
    write_lines("b.jsonl", [header, *b[::-1]])


def test_scores_are_paired_by_puzzle_with_students_interval():
    comparison = compare_agents(None, ["a.jsonl", "b.jsonl"])
    gap = comparison.difference("b.jsonl", "a.jsonl")
    assert (gap.difference, gap.agent_higher, gap.baseline_higher) == (0.375, 2, 1)
    assert gap.ci95 == pytest.approx(stats.ttest_rel(B, A).confidence_interval())


def test_every_form_of_the_report_names_the_set_and_gives_the_difference(solitaire):
    line = "compare a.jsonl mi|ne=b.jsonl"
    text = solitaire(f"{line} --plot scores.png").out
    assert text.startswith("titan, the same 4 test-v1 puzzles")
    assert "mi|ne 0.50 0.18 to 0.82 +0.38 -0.86 to +1.61 2 1" in " ".join(text.split())
    assert Path("scores.png").read_bytes().startswith(b"\x89PNG")
    markdown = solitaire(f"{line} --markdown").out
    assert "test-v1" in markdown
    assert r"| mi\|ne | 0.50 | 0.18 to 0.82 | +0.38 |" in markdown
    figures = json.loads(solitaire(f"{line} --json").out)
    [pair] = figures["pairs"]
    assert (figures["set"], figures["puzzles"]) == ("test-v1", 4)
    assert (pair["agent"], pair["baseline"], pair["difference"]) == ("mi|ne", "a.jsonl", 0.375)


def test_agents_answer_the_puzzles_of_the_files():
    def dealer(prompts, _):
        return ["deal"] * len(prompts)

    greedy = answer("greedy")
    results = compare_agents(None, ["a.jsonl", greedy, "greedy", dealer], wrap=TextInterface).results
    assert list(results) == ["a.jsonl", "greedy", "greedy'", "dealer"]
    np.testing.assert_array_equal(results["greedy'"].scores, greedy.scores)
    assert results["dealer"].scores.tolist() == [0] * 4


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda records: records[:3], "different puzzles: c.jsonl answered 3 test-v1 puzzles"),
        (lambda records: [*records[:3], records[0]], "puzzle 4 repeats puzzle 1"),
        (
            lambda records: [one | {"puzzle": one["puzzle"] | {"set_version": 2}} for one in records],
            "c.jsonl answered 4 test-v2 puzzles.* a.jsonl 4 test-v1 puzzles",
        ),
        (
            lambda records: [one | {"puzzle": one["puzzle"] | {"seed": 1}} for one in records],
            "different puzzles",
        ),
    ],
)
def test_answers_to_other_puzzles_are_refused(lines, change, cause):
    write_lines("c.jsonl", [lines[0], *change(lines[1:])])
    with pytest.raises(ValueError, match=cause):
        compare_agents(None, ["a.jsonl", "c.jsonl"])


def test_games_and_their_options_do_not_mix_with_puzzles():
    games = evaluate_agent("titan", "random", deals=1, max_episode_steps=1)
    with pytest.raises(ValueError, match="random holds whole games"):
        compare_agents(None, [games, "a.jsonl"])
    with pytest.raises(ValueError, match="different rules"):
        compare_agents("giant", ["a.jsonl"])
    for option in ({"deals": 2}, {"adjust_for_luck": True}, {"out": "games"}):
        with pytest.raises(ValueError, match="not for puzzles"):
            compare_agents(None, ["a.jsonl", "b.jsonl"], **option)
