"""The tables of docs/features.md."""

import re

import numpy as np
import pytest
from feature_tables import PAGE, with_current_tables

from solitaire_env import split_features, split_menu


def test_the_tables_equal_the_declarations():
    page = PAGE.read_text("utf-8")
    assert page == with_current_tables(page), "run `python tests/feature_tables.py`"


def test_the_context_of_the_menu_is_listed_in_its_order():
    paragraph = PAGE.read_text("utf-8").partition("follow the last row.")[2].partition("It is 0")[0]
    names = split_menu(np.zeros(177, np.float32)).context_names
    assert tuple(re.findall(r"`(\w+)`", paragraph)) == tuple(names)


def number_in_table(heading, name):
    section = PAGE.read_text("utf-8").partition(f"# {heading}\n")[2]
    return int(re.search(rf"^\|(\d+)[^|]*\|`{re.escape(name)}`", section, re.MULTILINE)[1])


@pytest.mark.parametrize(
    ("group", "heading", "name"),
    [("move", "The move", "deal"), ("target", "A pile", "height"), ("covered", "A top card", "up_near")],
)
def test_a_groups_index_plus_an_offset_is_the_place_in_the_observation(group, heading, name):
    places = split_features(np.arange(16 * 107 + 199, dtype=np.float32))
    index = number_in_table("Move features", f"{group}.*") + number_in_table(heading, name)
    assert places.moves[2, places.move_names.index(f"{group}.{name}")] == 107 * 2 + index
    index = number_in_table("Position features", "reserve.*") + number_in_table("A pile", "runs")
    assert places.position[places.position_names.index("reserve.runs")] == 107 * 16 + index
