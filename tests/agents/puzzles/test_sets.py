"""Which puzzles the sets hold."""

import json

import numpy as np
import pytest
from support import board_of

from solitaire_agents import (
    Puzzle,
    evaluate_puzzles,
    make_puzzles,
)
from solitaire_agents.puzzles import selection
from solitaire_agents.puzzles.rounds import value_of
from solitaire_env import (
    VARIANTS,
    Rules,
)

MAIN_GAMES = ["titan", "imperial-guards"]
OTHER_RULES = [
    *(variant for variant in VARIANTS if variant != "titan"),
    Rules.of("titan", ranks=6),
    Rules.of("titan", deal_when="stuck"),
]


def first_row_scores(variant, **options):
    def first_row(observations, masks):
        return [0] * len(observations)

    return evaluate_puzzles(variant, first_row, env_options={"observation": "menu"}, **options)


@pytest.mark.parametrize(
    "rules", ["titan", *(pytest.param(rules, marks=pytest.mark.slow) for rules in OTHER_RULES)], ids=str
)
def test_the_reference_scores_one_and_dealing_at_once_zero(rules, reply_of):
    [puzzle] = make_puzzles(rules, 1)
    best, game = puzzle.best, puzzle.game
    for move in best.moves[:-1]:
        game.play(move)
    assert (board_of(game) == best.board).all()
    assert puzzle.score(best.moves) == puzzle.score_reply(reply_of(best.moves[:-1])) == 1
    assert puzzle.score([]) == 0
    assert Puzzle.from_dict(json.loads(json.dumps(puzzle.to_dict()))) == puzzle


@pytest.mark.slow
@pytest.mark.xdist_group("ray")
@pytest.mark.usefixtures("running_workers")
def test_the_same_arguments_give_the_same_puzzles_on_any_workers():
    train = make_puzzles("titan", 3)
    assert make_puzzles("titan", 2, workers=2) == train[:2]
    assert make_puzzles("titan", 1, level=train[-1].level)[0] == next(
        p for p in train if p.level == train[-1].level
    )
    assert not set(train) & set(make_puzzles("titan", 1, split="validation"))


@pytest.mark.slow
def test_a_level_keeps_the_same_puzzles_as_the_whole_set_has():
    train = make_puzzles("titan", 20)
    for level in (1, 2, 3):
        expected = [puzzle for puzzle in train if puzzle.level == level]
        assert make_puzzles("titan", len(expected), level=level) == expected


@pytest.mark.slow
@pytest.mark.parametrize("variant", MAIN_GAMES)
def test_the_shipped_puzzles_have_every_level_and_todays_win_probabilities(variant):
    *shipped, following = make_puzzles(variant, 501, split="test")
    assert following not in shipped
    assert {puzzle.set_name for puzzle in [*shipped, following]} == {"test-v2"}
    lengths = {level: {len(p.reference) - 1 for p in shipped if p.level == level} for level in (1, 2, 3)}
    assert (max(lengths[1]), min(lengths[2]), max(lengths[2])) == (4, 5, 9)
    assert min(lengths[3]) == {"titan": 10, "imperial-guards": 11}[variant]
    errors = [value_of(p.rules, p.best.board.tobytes(), p.seed) - p.best.win_probability for p in shipped[:5]]
    assert np.median(np.abs(errors)) < 1e-3


@pytest.mark.slow
@pytest.mark.parametrize("variant", MAIN_GAMES)
def test_the_first_row_of_the_menu_scores_little_at_every_level(variant):
    result = first_row_scores(variant)
    assert max(level.mean_score for level in result.by_level.values()) <= 0.35
    assert first_row_scores(variant, split="train", count=40).mean_score <= 0.35


def test_the_selection_never_measures_the_first_row_on_the_rows_that_score(monkeypatch):
    measured = set()

    def measure(rules, afterstate, seed):
        measured.add((afterstate, seed))
        return value_of(rules, afterstate, seed)

    monkeypatch.setattr(selection, "value_of", measure)
    [puzzle] = make_puzzles("titan", 1)
    on_scoring_rows = {afterstate for afterstate, seed in measured if seed == puzzle.seed}
    assert on_scoring_rows == {puzzle.board.tobytes(), puzzle.best.board.tobytes()}
    assert len(measured) >= 5


def test_the_test_set_of_release_2_gives_the_scores_that_it_gave():
    result = evaluate_puzzles("titan", "greedy", count=5, split="test-v1")
    assert result.mean_score == pytest.approx(0.966, abs=0.02)
    assert result.set_name == "test-v1"


@pytest.mark.parametrize(
    ("rules", "options", "cause"),
    [
        ("titan", {"split": "training"}, "did you mean 'train"),
        ("titan", {"level": 4}, "level must be"),
        ("giant", {"split": "test-v1"}, "test-v1 has 0 puzzles of giant"),
        pytest.param(Rules.of("imperial-guards", ranks=2), {}, "too few puzzles", marks=pytest.mark.slow),
    ],
)
def test_a_set_that_does_not_exist_gets_a_clear_error(rules, options, cause):
    with pytest.raises(ValueError, match=cause):
        make_puzzles(rules, 1, **options)
