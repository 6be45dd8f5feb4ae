"""The figures of a game's review."""

import pickle

import numpy as np
import pytest
from reviews import DEAL_MOVE, review_of
from support import board_of

from solitaire_agents import evaluate_agent, review_game, win_probability
from solitaire_agents.analysis.review import review_moves
from solitaire_env import Game, Move


@pytest.mark.parametrize("variant", ["titan", "imperial-guards"])
def test_a_rows_luck_compares_it_with_other_rows_under_one_estimator(variant):
    game = Game(variant, deal=1_000_000)
    review = review_moves("tester", game.copy(), [DEAL_MOVE] * 5, "resigned")
    for round_ in review.rounds[1:]:
        others = [game.redealt(seed) for seed in range(200)]
        for dealt in (game, *others):
            dealt.play(DEAL_MOVE)
        actual, *chances = win_probability(variant, [board_of(dealt) for dealt in (game, *others)])
        error = np.std(chances) * np.sqrt(1 / 64 + 1 / 200)
        assert round_.luck == pytest.approx(actual - np.mean(chances), abs=3.5 * error)
        assert round_.revision == pytest.approx(round_.win_probability - actual)


@pytest.mark.slow
def test_a_weak_players_mean_luck_is_zero():
    evaluate_agent(
        "imperial-guards", "random", deals=12, max_episode_steps=600, split="validation", out="games"
    )
    reviews = [review_game("games", index=index) for index in range(12)]
    luck = np.array([review.luck for review in reviews])
    assert abs(luck.mean()) < 3 * luck.std(ddof=1) / np.sqrt(len(luck))
    assert np.mean([review.revision for review in reviews]) > 0.3  # The longer search finds more.


def test_each_form_of_a_review_shows_the_revision_apart_from_the_luck():
    review = review_of(Game("titan", deal=0), [DEAL_MOVE])
    assert str(review).splitlines()[1].split()[2:4] == ["luck", "revision"]
    assert ["total", "+20.0%", "+6.0%", "0.0%"] in [line.split() for line in str(review).splitlines()]
    figures = review.to_dict()
    assert (figures["revision"], figures["rounds"][0]["revision"]) == (0.06, 0.03)
    assert "revision <b>+3%</b>" in review.to_html()


def test_a_pickled_review_without_revisions_opens():
    review = review_of(Game("titan", deal=0), [])
    del vars(review.rounds[0])["revision"]  # Release 2.0.0 had no such field.
    assert pickle.loads(pickle.dumps(review)).to_dict()["rounds"][0]["revision"] == 0


def test_wandering_until_the_step_limit_is_a_mistake():
    def review(length):
        game = Game.parse("t0: KS QS\nfoundations: KC KC KD KD KH KH KS JS", "titan")
        moves = list(map(Move.parse, ["t0>t1", *["t1>t2", "t2>t1"] * length]))
        return review_moves("tester", game, moves, "truncated")

    assert [review(length).loss for length in (499, 500)] == [0, 1]
