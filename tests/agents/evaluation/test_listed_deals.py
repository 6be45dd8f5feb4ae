"""Deals that are chosen by their numbers."""

from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from support import read_lines

from solitaire_agents import check_results, compare_agents, evaluate_agent, solve_deals
from solitaire_env import TEST_DEALS, VALIDATION_DEALS, Rules

SHORT = Rules.of("titan", ranks=6)
evaluate = partial(evaluate_agent, SHORT, "random", max_episode_steps=40)


@pytest.mark.parametrize("deals", [[9, 5, 1], np.array([9, 5, 1], np.uint16), range(9, 0, -4)])
def test_listed_deals_are_played_in_order_as_they_are_in_a_range(deals):
    evaluate(deals=10, out="all.jsonl")
    result = evaluate(deals=deals, out="some.jsonl", batch_size=2)
    assert read_lines("some.jsonl")[1:] == read_lines("all.jsonl")[1:][9::-4]
    audit = check_results("some.jsonl")
    assert audit.faults == []
    assert "were chosen" in str(result)
    assert audit.notes == result.notes


def test_a_consecutive_range_is_not_reported_as_chosen():
    result = evaluate(deals=VALIDATION_DEALS[5:8], out="games.jsonl")
    assert (result.to_dict()["first_deal"], result.deals, result.notes) == (1_000_005, 3, [])
    assert "chosen" not in str(compare_agents(None, ["games.jsonl", "greedy"]))


def test_a_list_resumes_only_into_a_list_that_begins_with_it():
    evaluate(deals=[900, 17, 4], out="whole.jsonl")
    evaluate(deals=[900, 17], out="games.jsonl")
    with pytest.raises(ValueError, match="has deal 17, which is not requested"):
        evaluate(deals=[900, 4, 17], out="games.jsonl", resume=True)
    evaluate(deals=[900, 17, 4], out="games.jsonl", resume=True)
    assert read_lines("games.jsonl") == read_lines("whole.jsonl")


def test_the_solver_and_comparisons_take_a_list():
    solved = solve_deals(SHORT, deals=[900, 17], nodes=2000)
    comparison = compare_agents(None, [solved, "random"])
    assert [record["deal"] for record in comparison.results["random"].records()] == [900, 17]
    assert "were chosen" in str(comparison)
    with pytest.raises(ValueError, match=r"beginning 900, 17 .*, not 2 listed deals, beginning 17, 900"):
        compare_agents(None, [solved, "random"], deals=[17, 900])


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ({"deals": []}, "has none"),
        ({"deals": range(0)}, "has none"),
        ({"deals": count()}, "1,000,000 numbers, and has more"),
        ({"deals": range(2**70)}, "100,000,000"),
        ({"deals": [3, 5, 3]}, "deal 3 is listed 2 times"),
        ({"deals": [-1]}, "a deal number must be"),
        ({"deals": [1.0]}, "a deal number must be"),
        ({"deals": np.array([True, False])}, "a deal number must be"),
        ({"deals": np.zeros((2, 2), int)}, "a deal number must be"),
        ({"deals": "17"}, "deals must be an integer"),
        ({"deals": [1], "first_deal": 0}, "cannot be combined"),
        ({"deals": [1], "decks": "decks.txt"}, "cannot be combined"),
        ({"deals": [1], "split": "validation"}, "deal 1 is not among the validation deals"),
        ({"deals": TEST_DEALS[:2], "split": "validation"}, "do not fit in validation deals"),
    ],
)
def test_a_bad_list_is_refused_before_anything_is_written(choice, cause):
    with pytest.raises(ValueError, match=cause):
        evaluate(out="games.jsonl", **choice)
    assert not Path("games.jsonl").exists()


@pytest.mark.parametrize(
    "command", ["evaluate titan --agent random", "solve titan --nodes 9", "compare titan random"]
)
def test_the_commands_take_a_list(solitaire, command):
    out = solitaire(f"{command} --deal-list 900,17").out
    assert "2 deals" in out
    assert "chosen from test deals 17 to 900" in out
