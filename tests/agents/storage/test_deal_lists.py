"""Files of deal numbers, as people and spreadsheets save them."""

import json
from pathlib import Path

import pytest
from support import read_lines

from solitaire_agents.storage.deal_lists import read_deal_numbers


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


@pytest.mark.parametrize(
    "text",
    [
        "Lost games\ndeal\n17\n12345",
        "Run 3, 2027-01-02,,\nExported by me,,\n,,\ndeal,won,length\n17,0,5\n12345,0,7",
        "Deals;\nwon;deal\n0;17\n0;12345",
        "sep=;\nwon;deal\n0;17\n0;12345",
        '"sep=,"\nLost games\n"won; or not",deal\n0,17\n0,12345',
        "sep=\t\ndeal\twon\n17\t0\n12345\t0",
        "SEP=|\nwon|deal\n0|17\n0|12345",
        "sep=;\ndeal\n17\nsep=;\ndeal\n12345",
        "sep=,\n17\n12345",
    ],
)
def test_a_title_or_a_separator_line_changes_no_deal(text):
    Path("lost.csv").write_text(text, "utf-8-sig", newline="\r\n")
    assert list(read_deal_numbers(Path("lost.csv"))) == [17, 12345]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2027\ndeal\n17", "line 1: these numbers above the heading may be deals or a title"),
        ("Lost games\n17", "line 1: 'Lost' is not a deal number"),
        ("deal\nl7\ndeal\n18", "line 2: 'l7' is not a deal number"),
    ],
)
def test_no_line_that_may_hold_a_deal_is_skipped_as_a_title(text, cause):
    Path("lost.csv").write_text(text)
    with pytest.raises(ValueError, match=cause):
        list(read_deal_numbers(Path("lost.csv")))
