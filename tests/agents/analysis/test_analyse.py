"""`analyse_results`."""

import json

import gymnasium as gym
import numpy as np
import pytest
from model import deck_of
from reviews import QUICK, play
from support import DATA, read_lines, write_lines

from solitaire_agents import (
    analyse_results,
    evaluate_agent,
    replay_game,
    review_game,
    solve_deals,
    solve_position,
)
from solitaire_env import VARIANTS, Rules

pytestmark = pytest.mark.xdist_group("ray")  # These tests also share one set of games.

VALIDATION = {"split": "validation"}


@pytest.fixture(scope="module")
def weak(tmp_path_factory):
    path = tmp_path_factory.mktemp("games") / "weak.jsonl.gz"
    evaluate_agent("titan", "search", nodes=100, deals=60, out=path, max_episode_steps=600, **VALIDATION)
    return path, analyse_results(path, samples=8)


@pytest.mark.slow
def test_the_adjusted_rate_is_more_precise_and_is_reported_with_the_plain_one(weak):
    _, analysis = weak
    assert analysis.variance_ratio > 1.4
    assert np.ptp(analysis.adjusted_ci95) < np.ptp(analysis.ci95)
    assert analysis.luck_ci95[0] < analysis.luck < analysis.luck_ci95[1]
    records = analysis.records()
    assert [game["deal"] for game in records] == list(range(1_000_000, 1_000_060))
    for key, mean in {"won": "win_rate", "luck": "luck", "adjusted": "adjusted_win_rate"}.items():
        assert np.mean([game[key] for game in records]) == pytest.approx(getattr(analysis, mean))
    total = sum(analysis.round_losses) + analysis.endgame_loss
    assert np.mean([game["loss"] for game in records]) == pytest.approx(total, abs=1e-6)
    assert len(analysis.round_losses) == 10
    assert total > 0.05
    assert all(f"{rate:.1%}" in str(analysis) for rate in (analysis.win_rate, analysis.adjusted_win_rate))
    figures = json.loads(json.dumps(analysis.to_dict(), allow_nan=False))
    assert figures["adjusted_ci95"] == list(analysis.adjusted_ci95)
    assert figures["wins"] == analysis.evaluation.wins


@pytest.mark.slow
def test_a_listed_mistake_is_the_one_that_the_review_shows(weak):
    path, analysis = weak
    worst = analysis.mistakes[0]
    review = review_game(path, worst["deal"])
    assert (review.outcome == "won") - review.luck - review.revision + review.loss == pytest.approx(
        0.59, abs=0.04
    )
    reviewed = review.rounds[worst["round"] - 1]
    assert (reviewed.is_mistake, reviewed.loss) == (True, worst["loss"])


def test_a_missed_endgame_was_lost_and_can_be_won():
    evaluate_agent("titan", "greedy", deals=12, out=(path := "games"), **VALIDATION)
    analysis = analyse_results(path, samples=2)
    assert len(analysis.missed_endgames) == round(12 * analysis.endgame_loss) > 0
    assert f"not won: {len(analysis.missed_endgames)}\n  deal {analysis.missed_endgames[0]}" in str(analysis)
    for deal in analysis.missed_endgames[:2]:
        games = [game for game, _ in replay_game(path, deal)]
        assert not games[-1].won
        assert (
            solve_position(next(game for game in games if not game.stock_size), nodes=10**6).outcome == "won"
        )


@pytest.mark.parametrize("moves_short", [5, 180])
def test_the_step_limit_is_no_mistake_of_the_players(moves_short):
    whole = evaluate_agent("titan", "search", nodes=3000, deals=[1])
    assert whole.wins == 1
    limit = int(whole.mean_moves) - moves_short
    evaluate_agent("titan", "search", nodes=3000, deals=[1], max_episode_steps=limit, out="games")
    review, analysis = review_game("games", 1), analyse_results("games", samples=4)
    last = review.rounds[-1]
    assert (last.is_endgame, last.loss, last.is_mistake, last.better_plan) == (moves_short == 5, 0, False, [])
    assert (analysis.records()[0]["loss"], analysis.mistakes, analysis.missed_endgames) == (0, [], [])
    assert all("step limit ended" in text for text in (str(review), review.to_html(), str(analysis)))


def test_the_solvers_limit_is_no_mistake():
    solve_deals("titan", nodes=5, deals=1, out="solved")
    assert (review_game("solved", 0).loss, analyse_results("solved").records()[0]["loss"]) == (0, 0)


def test_the_reference_search_loses_nothing():
    evaluate_agent("titan", "search", nodes=3000, deals=4, out="games", **VALIDATION)
    assert [game["loss"] for game in analyse_results("games", samples=4).records()] == [0] * 4


@pytest.mark.slow
@pytest.mark.usefixtures("running_workers")
def test_workers_and_ray_give_the_same_analysis(ray_address):
    play("games", deals=8)
    pools = {}, {"workers": 2}, {"ray": ray_address}
    alone, *others = (analyse_results("games", samples=4, **pool) for pool in pools)
    assert alone.mistakes
    assert all((other.to_dict(), other.records()) == (alone.to_dict(), alone.records()) for other in others)


@pytest.mark.parametrize(
    "settings",
    [
        *(
            {"agent": "random", "deals": 4, "env_options": {"observation": name}}
            for name in ("menu", "features", "onehot")
        ),
        {"agent": "random", "deals": 8, "wrap": lambda env: gym.wrappers.TimeLimit(env, 1)},
        {"deals": 1},
        *({"rules": Rules.of(variant, ranks=5, deal_when="stuck"), "deals": 3} for variant in VARIANTS),
    ],
)
def test_any_games_can_be_analysed(settings):
    result = play("games", **settings)
    analysis = analyse_results("games", samples=4)
    assert 0 <= analysis.adjusted_ci95[0] <= analysis.adjusted_win_rate <= analysis.adjusted_ci95[1] <= 1
    assert f"{result.wins} of {result.deals} deals" in str(analysis)


@pytest.mark.parametrize("observation", ["board", "onehot", "menu", "features"])
def test_a_game_on_any_observation_can_be_reviewed(observation):
    play("games", "random", deals=1, env_options={"observation": observation})
    review = review_game("games", index=0)
    assert [str(move) for round_ in review.rounds for move in round_.moves] == read_lines("games")[1]["moves"]


def test_the_files_of_the_first_release_can_be_analysed():
    assert analyse_results(DATA / "formats-1/games.jsonl", samples=2).deals == 3
    assert "perfect_information" in analyse_results(DATA / "formats-1/solved.jsonl.gz", samples=2).withheld


def test_the_solver_is_too_lucky_even_if_its_file_denies_that_it_saw_the_stock():
    solve_deals("titan", nodes=300_000, deals=20, out="solved", **VALIDATION)
    header, *games = read_lines("solved")
    header["env_options"]["perfect_information"] = False
    write_lines("solved", [header, *games])
    analysis = analyse_results("solved", samples=4)
    assert (analysis.too_lucky, analysis.adjusted_win_rate, analysis.adjusted_ci95) == (True, None, None)
    assert "too lucky" in str(analysis)
    assert analysis.records()[0]["adjusted"] is None


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"deals": [1_000_005, 1_000_002]}, "deals were chosen"),
        ({"decks": [deck_of(1_000_000, 7)]}, "deals were chosen"),
        ({"deals": 2, "env_options": {"perfect_information": True}, **VALIDATION}, "perfect_information"),
    ],
)
def test_the_adjusted_rate_is_withheld_where_luck_need_not_have_mean_zero(settings, reason):
    evaluate_agent(QUICK, "greedy", out="games", name="a\x1b[2Jb", **settings)
    analysis = analyse_results("games", samples=2)
    assert analysis.adjusted_win_rate is None
    assert reason in analysis.notes[-1]
    assert "withheld" in str(analysis)
    assert "\x1b" not in str(analysis) + repr(analysis)


def test_repeated_decks_give_no_interval_that_counts_each_game():
    evaluate_agent(QUICK, "greedy", decks=[deck_of(1_000_000, 7), deck_of(1_000_001, 7)] * 10, out="games")
    analysis = analyse_results("games", samples=2)
    assert (analysis.luck_ci95, analysis.adjusted_ci95, analysis.too_lucky) == (None, None, False)
    [total] = [line for line in str(analysis).splitlines() if line.startswith("whole game")]
    assert " to " not in total


def test_the_order_of_a_files_games_does_not_change_their_figures():
    play("games", deals=5)
    header, *games = read_lines("games")
    write_lines("reversed", [header, *games[::-1]])
    ordered, unordered = (analyse_results(name, samples=2).records() for name in ("games", "reversed"))
    assert sorted(unordered, key=lambda game: game["deal"]) == ordered


@pytest.mark.parametrize(
    "tamper", [lambda games: games.pop(1), lambda games: games[2]["moves"].insert(0, "t0>t0")]
)
def test_a_file_that_fails_the_audit_is_refused(tamper):
    play("games", deals=4)
    header, *games = read_lines("games")
    tamper(games)
    write_lines("games", [header, *games])
    with pytest.raises(ValueError, match="games fails the audit"):
        analyse_results("games")
