"""Puzzles: making, scoring, storing and playing them."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from support import board_of, read_lines, write_lines

from solitaire_agents import (
    AgentError,
    Puzzle,
    evaluate_puzzles,
    load_puzzles,
    make_puzzles,
    rescore_answers,
    score_answers,
    win_probability,
)
from solitaire_agents.puzzles.puzzle import value_of
from solitaire_env import VARIANTS, CutOffReply, Rules, Simulator, TextInterface, game_from_board

SHORT = Rules.of("titan", ranks=6)


@pytest.fixture(scope="module")
def puzzles():
    return make_puzzles("titan", 12, split="test")


def reply_of(moves):
    return f"<think><answer>deal</answer>? No.</think><answer>{', '.join(map(str, moves))}</answer>"


@pytest.mark.parametrize("rules", [*VARIANTS, SHORT, Rules.of("titan", deal_when="stuck")], ids=str)
def test_the_reference_scores_one_and_dealing_at_once_zero(rules):
    [puzzle] = make_puzzles(rules, 1)
    best, game = puzzle.best, puzzle.game
    for move in best.moves[:-1]:
        game.play(move)
    assert (board_of(game) == best.board).all()
    assert puzzle.score(best.moves) == puzzle.score_reply(reply_of(best.moves[:-1])) == 1
    assert puzzle.score([]) == 0
    assert Puzzle.from_dict(json.loads(json.dumps(puzzle.to_dict()))) == puzzle


@pytest.mark.xdist_group("ray")
@pytest.mark.usefixtures("running_workers")
def test_the_same_arguments_give_the_same_puzzles_on_any_workers():
    train = make_puzzles("titan", 3)
    assert make_puzzles("titan", 2, workers=2) == train[:2]
    assert make_puzzles("titan", 1, level=train[-1].level)[0] == next(
        p for p in train if p.level == train[-1].level
    )
    assert not set(train) & set(make_puzzles("titan", 1, split="validation"))


@pytest.mark.parametrize("variant", ["titan", "imperial-guards"])
def test_the_shipped_puzzles_have_every_level_and_todays_win_probabilities(variant):
    *shipped, following = make_puzzles(variant, 501, split="test")
    assert following not in shipped
    lengths = {level: {len(p.reference) - 1 for p in shipped if p.level == level} for level in (1, 2, 3)}
    assert (max(lengths[1]), min(lengths[2]), max(lengths[2]), min(lengths[3])) == (4, 5, 9, 10)
    errors = [value_of(p.rules, p.best.board.tobytes(), p.seed) - p.best.win_probability for p in shipped[:5]]
    assert np.median(np.abs(errors)) < 1e-3


def test_a_score_is_the_share_of_the_references_gain(puzzles):
    simulator = Simulator("titan")

    def value(game):
        states = simulator.from_observations(np.tile(board_of(game), (400, 1)), 0)
        return win_probability("titan", simulator.step(states, [1152] * 400).observations).mean()

    for puzzle in puzzles[:3]:
        moves, game, values = puzzle.best.moves[:-1], puzzle.game, []
        half = len(moves) // 2
        for part in ([], moves[:half], moves[half:]):
            for move in part:
                game.play(move)
            values.append(value(game))
        assert puzzle.score(moves[:half]) == pytest.approx(
            (values[1] - values[0]) / (values[2] - values[0]), abs=0.2
        )


def test_an_answer_ends_at_an_illegal_move_or_a_deal(puzzles):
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
        (lambda puzzle: puzzle.score([1152]), "lists moves"),
        (lambda puzzle: puzzle.score_reply([{"content": "deal"}]), "a reply is a string"),
        (lambda puzzle: score_answers([puzzle], []), "0 answers to 1"),
        (lambda _: make_puzzles("titan", 1, split="training"), "did you mean 'train'"),
        (lambda _: make_puzzles("titan", 1, level=4), "level must be"),
        (lambda _: make_puzzles(Rules.of("imperial-guards", ranks=2), 1), "too few puzzles"),
        (lambda puzzle: evaluate_puzzles("giant", "greedy", puzzles=[puzzle]), "are of titan"),
        (lambda _: evaluate_puzzles("titan", "greedy", env_options={"perfect_information": True}), "without"),
    ],
)
def test_bad_input_gets_a_clear_error(puzzles, call, cause):
    with pytest.raises(ValueError, match=cause):
        call(puzzles[0])


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ({"format": "solitaire-puzzle/2"}, "upgrade"),
        ({"board": [0] * 174}, ""),
        ({"board": []}, ""),
        ({"rules": {"ranks": 5}}, ""),
        ({"reference": ["r>f", "deal"]}, "not a round of legal moves"),
        ({"value_of_reference": 0}, "gains less"),
        ({"value_of_dealing": float("nan")}, "value_of_dealing"),
        ({"reference": []}, "not a round of legal moves"),
        ({"rules": {"rank": 13}}, "did you mean 'ranks'"),
        ({"seed": None}, "seed"),
    ],
)
def test_a_damaged_file_is_refused_with_its_line(puzzles, damage, cause):
    write_lines("puzzles", [puzzles[0].to_dict(), puzzles[1].to_dict() | damage])
    with pytest.raises(ValueError, match=f"puzzles, line 2: .*{cause}"):
        load_puzzles("puzzles")


def test_a_file_that_was_cut_short_is_refused(puzzles):
    Path("puzzles").write_text(json.dumps(puzzles[0].to_dict())[:-9])
    with pytest.raises(ValueError, match="ends in the middle of a puzzle"):
        load_puzzles("puzzles")


def test_a_puzzles_game_is_made_from_its_visible_cards_alone(puzzles):
    for puzzle in puzzles:
        assert (puzzle.game.deal, puzzle.game) == (None, game_from_board(puzzle.board, "titan"))
        assert "deal" not in puzzle.to_dict()
        assert str(puzzle.seed) not in f"{puzzle} {puzzle!r} {puzzle.prompt}"


@pytest.mark.xdist_group("ray")
@pytest.mark.usefixtures("running_workers")
def test_stronger_players_score_higher_on_any_observation_and_workers():
    random, greedy, search = (
        evaluate_puzzles("titan", agent, count=20, **options)
        for agent, options in [
            ("random", {"env_options": {"observation": "menu"}}),
            ("greedy", {}),
            ("search", {"nodes": 3000}),
        ]
    )
    assert random.ci95[1] < greedy.mean_score < search.mean_score < search.ci95[1]
    assert sum(level.puzzles * level.mean_score for level in greedy.by_level.values()) == pytest.approx(
        greedy.scores.sum()
    )
    assert (
        evaluate_puzzles("titan", "greedy", count=3, workers=2).scores.tolist() == greedy.scores[:3].tolist()
    )


def test_a_wrapped_function_plays_up_to_its_first_deal(puzzles):
    seen = []

    def agent(observation, mask):
        seen.append(observation)
        return 1152

    def wrap(env):
        return gym.wrappers.DtypeObservation(env, np.float32)

    assert evaluate_puzzles("titan", agent, puzzles=puzzles, wrap=wrap, batched=False).mean_score == 0
    np.testing.assert_array_equal(seen, [puzzle.board for puzzle in puzzles])


def test_a_text_agent_is_asked_once_for_each_puzzle_even_after_a_failure(puzzles):
    replies = [reply_of(puzzle.best.moves[:2]) for puzzle in puzzles[:3]] + ["pass", CutOffReply("deal")]
    asked = []

    def agent(prompts, masks):
        if len(asked) == limit:
            raise ConnectionError
        asked.extend(prompts)
        return replies[len(asked) - len(prompts) : len(asked)]

    settings = {"count": 5, "wrap": TextInterface, "batch_size": 2, "out": "answers"}
    limit = 2
    with pytest.raises(AgentError):
        evaluate_puzzles("titan", agent, **settings)
    assert rescore_answers("answers").notes == ["3 of the requested puzzles have no answer"]
    limit = None
    result = evaluate_puzzles("titan", agent, resume=True, **settings)
    assert asked == [puzzle.prompt for puzzle in puzzles[:5]]
    assert result.scores.tolist() == score_answers(puzzles[:5], replies)
    assert [note[:20] for note in result.notes] == ["1 replies had no leg", "1 replies were cut o"]
    header, *lines = read_lines("answers")
    assert [line["reply"] for line in lines] == replies
    write_lines("answers", [header, *(line | {"score": 2.0} for line in lines)])
    assert rescore_answers("answers").to_dict() == result.to_dict()


def test_another_agent_or_other_puzzles_cannot_resume_a_file(puzzles):
    def player(first):
        return lambda _, masks: masks.argmax(axis=1) if first else [1152] * len(masks)

    evaluate_puzzles("titan", player(False), count=2, out="answers")
    for agent, chosen, cause in [
        ("greedy", puzzles, "its agent"),
        (player(True), puzzles, "differently"),
        (player(False), puzzles[1:], "not requested"),
    ]:
        with pytest.raises(ValueError, match=cause):
            evaluate_puzzles("titan", agent, puzzles=chosen, out="answers", resume=True)


def test_the_commands_write_play_and_rescore_puzzles(solitaire, puzzles):
    assert solitaire("puzzles titan --count 3 --split test --out puzzles.jsonl").status == 0
    assert [line["prompt"] for line in read_lines("puzzles.jsonl")] == [
        puzzle.prompt for puzzle in puzzles[:3]
    ]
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
