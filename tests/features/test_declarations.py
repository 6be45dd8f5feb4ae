"""Features are declared once. Their records, their names and the manual follow from the declarations."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from solitaire_env.features.declarations import (
    FeatureGroup,
    feature,
    features_of,
    group,
    indices_of,
    record_of,
    repeated,
    scales_of,
)

tables = SimpleNamespace(**runpy.run_path(Path(__file__).with_name("feature_tables.py")))


class Pair(FeatureGroup):
    left: float = feature("The left one.", scale=2)
    right: float = feature("The right one.")


class Row(FeatureGroup):
    flag: float = feature("A flag.", scale=3)
    pair: Pair = group(Pair)
    plain: Pair = group(Pair, scale=5, prefix="")
    copies: Pair = repeated(group(Pair), ["a", "b"])


def test_names_and_scales_follow_the_order_of_the_fields():
    names, scales, _ = zip(*features_of(Row), strict=True)
    assert " ".join(names) == "flag pair.left pair.right left right a.left a.right b.left b.right"
    assert scales == (3, 2, 1, 5, 5, 2, 1, 2, 1)
    assert (scales_of(Row).flag, indices_of(Row).copies) == (3, 5)


def test_a_field_that_is_written_by_name_appears_in_its_column():
    row = np.zeros(1, record_of(Row))[0]
    row["pair"]["right"] = 7
    row["copies"][1]["left"] = 9
    assert row["values"].tolist() == [0, 0, 7, 0, 0, 0, 0, 9, 0]


@pytest.mark.parametrize("page", tables.PAGES, ids=lambda page: page.name)
def test_the_tables_in_the_manual_agree_with_the_declarations(page):
    text = page.read_text()
    assert text == tables.with_current_tables(text), "run `python tests/features/feature_tables.py`"


def test_the_page_on_features_has_a_table_for_every_group_except_the_menus():
    shown = {source for _, source in tables.GENERATED.findall(tables.PAGES[0].read_text())}
    assert shown == {*tables.GROUPS, "FACT_KINDS"} - {"MenuRow", "MenuContext"}
