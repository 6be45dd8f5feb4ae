"""Auditing the set of deals in a result file, and the notes that reports give about it."""

import json
from pathlib import Path

import pytest
from model import deck_of
from support import read_lines, write_lines

from solitaire_agents import check_results, compare_agents, evaluate_agent, load_results


@pytest.fixture
def lines():
    evaluate_agent("titan", "greedy", deals=6, max_episode_steps=210, out="games.jsonl")
    return read_lines("games.jsonl")


@pytest.mark.parametrize(
    ("changes", "kept", "cause"),
    [
        ({}, [0, 1, 2], "holds 3 games, but its header says 6"),
        ({"first_deal": None}, [1, 5], "holds 2 games, but its header says 6"),
        ({"first_deal": None, "deals": 3}, [0, 2, 2], "deal 2 is duplicated"),
        ({"first_deal": None, "deals": 3}, [2, 0, 2], "deal 2 is duplicated"),
        ({"deals": 2}, [0, 2], "deal 2 is where deal 1 should be"),
    ],
)
def test_missing_or_duplicated_games_fail_the_audit_and_are_not_compared(
    solitaire, lines, changes, kept, cause
):
    header, *games = lines
    write_lines("games.jsonl", [header | changes, *(games[index] for index in kept)])
    result = solitaire("replay games.jsonl --check --json")
    assert result.status == 1
    assert cause in json.loads(result.out)["faults"][0]
    assert cause in str(load_results("games.jsonl"))
    with pytest.raises(ValueError, match=cause):
        compare_agents(None, ["games.jsonl", "random"])


def test_every_report_notes_that_the_user_chose_the_deals(solitaire, lines):
    header, *games = lines
    wins = [game for game in games if game["outcome"] == "won"]
    write_lines("games.jsonl", [header | {"first_deal": None, "deals": len(wins)}, *wins])
    for command in ("replay games.jsonl --check", "compare games.jsonl random"):
        assert "were chosen" in solitaire(command).out
        assert "were chosen" in json.loads(solitaire(f"{command} --json").out)["notes"][-1]


def test_a_repeated_deck_is_noted():
    result = evaluate_agent("titan", "random", decks=[deck_of(0), deck_of(1), deck_of(0)], out="games.jsonl")
    assert "repeated decks count each time, in 1 of the games" in str(result)
    assert check_results("games.jsonl").notes == result.to_dict()["notes"]


def test_a_report_names_the_split_and_every_unusual_option():
    options = {"env_options": {"perfect_information": True}, "max_episode_steps": 9, "seed": 4}
    report = str(evaluate_agent("titan", "random", deals=2, split="validation", **options))
    for words in ("validation deals", "perfect_information=True", "max_episode_steps=9", "seed=4"):
        assert words in report
    assert str(evaluate_agent("titan", "random", deals=2)).splitlines()[1] == "test deals 0 to 1"


@pytest.mark.parametrize("moves", [100_001, 2_000_000])
def test_a_game_past_the_step_limit_is_rejected_on_loading(lines, moves):
    write_lines("games.jsonl", [lines[0], lines[1] | {"moves": ["deal"] * moves}])
    with pytest.raises(ValueError, match=r"line 2: .*step limit of 100,000"):
        load_results("games.jsonl")


def test_escape_codes_in_a_name_are_shown_as_text(solitaire, lines):
    write_lines("games.jsonl", [lines[0] | {"agent": "\x1b[2Jmine"}, *lines[1:]])
    out = solitaire("replay games.jsonl --check").out
    assert out.startswith(r"\x1b[2Jmine on titan")
    assert "\x1b" not in out


@pytest.mark.parametrize(("version", "upgrade"), [(0, False), (99, True)])
def test_only_a_newer_format_suggests_an_upgrade(solitaire, version, upgrade):
    Path("games.jsonl").write_text(json.dumps({"format": f"solitaire-results/{version}"}) + "\n")
    result = solitaire("replay games.jsonl")
    assert (result.status, "upgrade" in result.err) == (2, upgrade)


@pytest.mark.parametrize(
    ("tamper", "cause"),
    [
        (lambda lost, won, games: lost.update(outcome="won"), "recorded as won, and replays as"),
        (lambda lost, won, games: won["moves"].pop(), "replays as unfinished"),
        (lambda lost, won, games: won["moves"].insert(0, "t0>t1:13"), "move 1: action 12 is masked"),
        (lambda lost, won, games: won["moves"].insert(0, "t0>r:1"), "no reserve"),
        (lambda lost, won, games: won["moves"].append("deal"), "already over"),
        (lambda lost, won, games: lost.update(foundation_cards=103), "103 foundation cards"),
        (lambda lost, won, games: games.remove(lost), "missing or duplicated"),
        (lambda lost, won, games: games.append(won), "missing or duplicated"),
    ],
)
def test_an_audit_finds_what_was_tampered_with(tamper, cause):
    evaluate_agent("titan", "greedy", deals=range(3, 6), out="games.jsonl")
    assert check_results("games.jsonl").faults == []
    header, *games = read_lines("games.jsonl")
    lost = next(game for game in games if game["outcome"] != "won")
    won = next(game for game in games if game["outcome"] == "won")
    tamper(lost, won, games)
    write_lines("games.jsonl", [header, *games])
    [fault] = check_results("games.jsonl").faults
    assert cause in fault


def test_repeated_decks_do_not_narrow_the_interval_and_are_not_compared():
    decks = [deck_of(deal) for deal in range(3, 6)]
    once = evaluate_agent("titan", "greedy", decks=decks, max_episode_steps=250)
    thrice = evaluate_agent("titan", "greedy", decks=decks * 3, max_episode_steps=250, out="games.jsonl")
    assert thrice.ci95 == load_results("games.jsonl").ci95 == pytest.approx(once.ci95)
    with pytest.raises(ValueError, match="a deck is repeated"):
        compare_agents(None, [thrice, "random"])


def test_a_complete_file_in_the_order_in_which_its_games_ended_passes(lines):
    header, *games = lines
    write_lines("games.jsonl", [header, *games[::-1]])
    assert check_results("games.jsonl").faults == []
