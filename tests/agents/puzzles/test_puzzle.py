"""A puzzle, and the score of an answer."""

import pickle

import numpy as np
import pytest
from support import board_of

from solitaire_agents import Puzzle, make_puzzles, score_answers, win_probability
from solitaire_env import (
    CutOffReply,
    Simulator,
    game_from_board,
)


def test_a_score_is_the_share_of_the_references_gain():
    simulator = Simulator("titan")

    def value(game):
        states = simulator.from_observations(np.tile(board_of(game), (400, 1)), 0)
        return win_probability("titan", simulator.step(states, [1152] * 400).observations).mean()

    for puzzle in make_puzzles("titan", 3, split="test-v1"):
        moves, game, values = puzzle.best.moves[:-1], puzzle.game, []
        half = len(moves) // 2
        for part in ([], moves[:half], moves[half:]):
            for move in part:
                game.play(move)
            values.append(value(game))
        assert puzzle.score(moves[:half]) == pytest.approx(
            (values[1] - values[0]) / (values[2] - values[0]), abs=0.2
        )


def test_an_answer_ends_at_an_illegal_move_or_a_deal(puzzles, reply_of):
    puzzle = puzzles[0]
    first, *rest = puzzle.best.moves
    partial = puzzle.score([first])
    assert partial not in (0, 1)
    answers = [[first, stop, *rest] for stop in ("t0>t0", "r>f", "pass", "deal")]
    answers += list(map(reply_of, answers))
    assert score_answers([puzzle] * 8, answers) == [partial] * 8
    without_move = [None, "", "pass", "r>f", "x" * 2_000_000, CutOffReply(reply_of([first]))]
    assert score_answers([puzzle] * 7, [*without_move, "deal"]) == [-1] * 6 + [0]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda puzzle: puzzle.score("deal"), "use score_reply"),
        (lambda puzzle: puzzle.score({"t0>t5", "deal"}), "not a set"),
        (lambda puzzle: puzzle.score([1152]), "lists moves"),
        (lambda puzzle: puzzle.score(["<answer>deal</answer>"]), "lists moves"),
        (lambda puzzle: puzzle.score(("assistant", "t0>t5, deal")), "lists moves"),
        (lambda puzzle: puzzle.score_reply([{"content": "deal"}]), "a reply is a string"),
        (lambda puzzle: score_answers([puzzle], [{"role": "assistant", "content": "deal"}]), "not a dict"),
        (lambda puzzle: score_answers([puzzle], [[{"content": "deal"}]]), "lists moves"),
        (lambda puzzle: score_answers([puzzle] * 4, "deal"), "not a str"),
        (lambda puzzle: score_answers([puzzle], []), "0 answers to 1"),
    ],
)
def test_an_answer_of_the_wrong_type_gets_an_error_and_no_score(puzzles, call, cause):
    with pytest.raises(ValueError, match=cause):
        call(puzzles[0])


def test_a_puzzles_game_is_made_from_its_visible_cards_alone(puzzles):
    for puzzle in puzzles:
        assert (puzzle.game.deal, puzzle.game) == (None, game_from_board(puzzle.board, "titan"))
        assert "deal" not in puzzle.to_dict()
        assert str(puzzle.seed) not in f"{puzzle} {puzzle!r} {puzzle.prompt}"


def test_a_puzzle_that_was_stored_without_a_set_version_is_of_the_first_set():
    [puzzle] = make_puzzles("titan", 1, split="test-v1")
    line = puzzle.to_dict()
    del line["set_version"]
    stripped = puzzle.model_copy()
    del vars(stripped)["set_version"]
    for restored in (Puzzle.from_dict(line), pickle.loads(pickle.dumps(stripped))):
        assert (restored, hash(restored), restored.set_name) == (puzzle, hash(puzzle), "test-v1")
