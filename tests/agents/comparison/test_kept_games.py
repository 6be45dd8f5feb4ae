"""A comparison reuses the games in its folder only if it can prove whose they are."""

import gzip
from functools import partial
from pathlib import Path

import pytest
from gymnasium.wrappers import TimeLimit

from solitaire_agents import compare_agents, load_results
from solitaire_env import split_board

compare = partial(compare_agents, deals=3, split="validation", max_episode_steps=9)


def test_a_name_cannot_lead_out_of_the_folder():
    compare("titan", {"../a/b\n": "random"}, out="games")
    assert [path.name[:4] for path in Path().rglob("*.gz")] == ["a_b-"]
    assert [path.name for path in Path().iterdir()] == ["games"]


def games_of(comparison):
    return [result.records() for result in comparison.results.values()]


def two_functions():
    """Two functions that have the same name, and play differently."""
    return [lambda _, masks: masks.argmax(axis=1), lambda _, masks: [mask.nonzero()[0][-1] for mask in masks]]


def test_the_kept_games_of_a_function_belong_to_that_function():
    play = partial(compare, "titan", max_episode_steps=30)
    for agents in (two_functions(), two_functions(), two_functions()[::-1]):
        kept = play(agents, out="games")
        assert games_of(kept) == games_of(play(agents))
        assert games_of(kept) == [load_results(result.path).records() for result in kept.results.values()]
    assert len(list(Path("games").iterdir())) == 2


def test_a_function_plays_every_game_again_even_if_it_has_not_changed():
    def policy(_, masks):
        rows.append(len(masks))
        return masks.argmax(axis=1)

    for _ in range(2):
        rows = []
        compare("titan", [policy], deals=10, out="games")
        assert rows == [10] * 9


def test_a_built_in_agent_under_a_wrapper_plays_again():
    for limit in (3, 5):
        comparison = compare(
            "titan", ["random"], wrap=partial(TimeLimit, max_episode_steps=limit), out="games"
        )
        assert comparison.results["random"].mean_moves == limit


@pytest.mark.slow
def test_the_kept_games_of_a_search_belong_to_its_value_function():
    def moves(sign, out):
        comparison = compare(
            "titan",
            ["search"],
            nodes=200,
            value=lambda boards: sign * split_board(boards).heights[:, 0],
            out=out,
        )
        return gzip.decompress(comparison.results["search"].path.read_bytes())

    assert moves(1.0, "games") != moves(-1.0, "games") == moves(-1.0, "fresh")


def test_games_are_reused_without_a_check_on_request_and_the_report_says_so():
    old, new = two_functions()
    first = compare("titan", [old], max_episode_steps=30, out="games")
    again = compare("titan", [new], max_episode_steps=30, out="games", check_agent=False)
    assert games_of(again) == games_of(first)
    assert "without a check" in str(again)


def test_a_kept_file_that_is_being_compared_is_not_replaced():
    old, new = two_functions()
    [path] = [result.path for result in compare("titan", [old], out="games").results.values()]
    before = path.read_bytes()
    compare("titan", [path, new], out="games")
    assert path.read_bytes() == before


@pytest.mark.parametrize("deals", [12, list(range(12, 0, -1))])
def test_a_kept_file_that_a_kill_left_unsorted_gives_the_same_results(deals):
    play = partial(compare_agents, "titan", ["greedy"], deals=deals, max_episode_steps=60, out="games")
    expected = games_of(play())
    [path] = Path("games").iterdir()
    header, *games = gzip.decompress(path.read_bytes()).splitlines(keepends=True)
    path.write_bytes(gzip.compress(b"".join([header, *games[::-1]])))
    assert games_of(play()) == expected == [load_results(path).records()]
