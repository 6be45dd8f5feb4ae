"""Comments in files of deal numbers and of decks."""

from functools import partial
from pathlib import Path

import pytest

from solitaire_agents.storage.deal_lists import read_deal_numbers
from solitaire_agents.storage.deck_files import read_decks
from solitaire_env import Rules

SHORT = Rules.of("titan", ranks=6)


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
