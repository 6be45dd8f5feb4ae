"""Deals that are chosen by their numbers."""

import json
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from support import read_lines

from solitaire_agents import check_results, compare_agents, evaluate_agent, solve_deals
from solitaire_agents.storage.deal_lists import read_deal_numbers
from solitaire_agents.storage.deck_files import read_decks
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


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("900\n17\n0", "utf-8"),
        ('"Deal"\r\n"900"\r\n\r\n17  # close\r\n0;\r\n', "utf-8-sig"),
        (json.dumps([900, 17, 0]), "utf-16"),
    ],
)
def test_a_file_of_numbers_loads_in_common_encodings_and_formats(solitaire, text, encoding):
    Path("lost.txt").write_text(text, encoding, newline="")
    solitaire("evaluate titan --agent random --deal-list lost.txt --out games.jsonl")
    assert [game["deal"] for game in read_lines("games.jsonl")[1:]] == [900, 17, 0]


@pytest.mark.parametrize(
    "text",
    [
        *(f"17\n12{mark}345" for mark in "\u202f\xa0'"),
        "deal\n17\n12 345",
        'deal\n17\n"12,345"',
        ',deal,outcome\n0,17,won\n1,12345,"lost, at once"\n,,',
        "Length;Deal\n1,5;17.0\n2,5;12\u202f345",
        "length\t deal\n\t17\n200\t12345",
        "[17,\n 12345]",
    ],
)
def test_numbers_and_tables_are_read_as_people_save_them(text):
    Path("lost.csv").write_text(text, "utf-8")
    assert list(read_deal_numbers(Path("lost.csv"))) == [17, 12345]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,000,005", "line 1: '1,000,005' may be one number with a thousands separator"),
        ("17\n12 345", "line 2: '12 345' may be one number"),
        ("deal\n12,345", "line 2: '12,345' has more columns than the heading"),
        ("1,234, 5,678", "'1,234' may be one number"),
        ("0,17\n1,90", "a table of 2 columns"),
        (",0\n3,17\n5,90", "a table of 2 columns"),
        ("number,won\n17,1", "a column headed deal"),
        ("deal,deal\n17,1", "one column headed deal"),
        ("deal,won\n,1", "line 2: '' is not a deal number"),
        *((text, f"line 1: {text!r} is not a deal number") for text in ("1.7e+01", "3-5", "1.000")),
    ],
)
def test_ambiguous_numbers_are_rejected(solitaire, text, cause):
    Path("lost.txt").write_text(text)
    assert cause in solitaire("evaluate titan --agent random --deal-list lost.txt").err


SPREADSHEET_ERRORS = "#N/A #n/a #REF! #VALUE! #DIV/0! #NAME? #SPILL! #GETTING_DATA #NV #N/D #¡VALOR! #ЗНАЧ!"


@pytest.mark.parametrize("cell", SPREADSHEET_ERRORS.split())
@pytest.mark.parametrize("row", ["{}", ' "{}"', "{};;", "17,{},18"])
def test_a_spreadsheets_error_value_is_not_a_comment(cell, row):
    path = Path("sheet.csv")
    path.write_text(f"# from a sheet\n{row.format(cell)}\n", "utf-8")
    for read in (read_deal_numbers, partial(read_decks, SHORT, count=None)):
        with pytest.raises(ValueError, match="line 2") as error:
            list(read(path))
        assert f"{cell!r} is a spreadsheet's error value" in str(error.value)


@pytest.mark.parametrize(
    "comment", ["#", "#17", "#####", "#TODO", "#why?", "#!", "# N/A", "# was #N/A", "#a/b/c"]
)
def test_other_comments_stay_comments(comment):
    Path("lost.txt").write_text(f"{comment}\n900 {comment}\n")
    assert list(read_deal_numbers(Path("lost.txt"))) == [900]
