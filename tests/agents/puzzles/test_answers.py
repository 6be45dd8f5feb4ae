"""The report on an agent's answers."""

import pickle

import pytest
from support import read_lines, write_lines

from solitaire_agents import evaluate_puzzles, rescore_answers
from solitaire_agents.puzzles.answers import load_answers


def test_every_report_names_the_set_and_has_a_digest_of_the_puzzles(puzzles):
    result = evaluate_puzzles("titan", "random", count=2, out="answers")
    for report in (result, rescore_answers("answers"), load_answers("answers")):
        assert str(report).startswith(f"random on test-v2 puzzles of titan (digest {result.digest})")
        assert (report.to_dict()["set"], report.puzzles) == ("test-v2", puzzles[:2])
    assert evaluate_puzzles("titan", "greedy", puzzles=puzzles[1::-1]).digest == result.digest
    assert evaluate_puzzles("titan", "random", puzzles=puzzles[1:3]).digest != result.digest


@pytest.mark.parametrize("read", [rescore_answers, load_answers])
def test_a_second_answer_to_a_puzzle_is_refused(read):
    evaluate_puzzles("titan", "random", count=3, out="answers")
    header, first, second, _ = read_lines("answers")
    write_lines("answers", [header, first, second, first | {"moves": ["deal"]}])
    with pytest.raises(ValueError, match="answers: puzzle 3 repeats puzzle 1"):
        read("answers")


def test_a_report_that_was_pickled_without_its_set_is_of_the_first_set():
    result = evaluate_puzzles("titan", "random", count=2, split="test-v1")
    for name in ("puzzles", "set_name", "digest"):
        delattr(result, name)
    restored = pickle.loads(pickle.dumps(result))
    assert str(restored).startswith("random on test-v1 puzzles of titan\n")
    assert restored.to_dict()["mean_score"] == result.mean_score
