"""Features are declared once. Their records and their names follow from the declarations."""

import numpy as np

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
