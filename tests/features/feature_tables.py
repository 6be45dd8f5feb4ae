"""Generates the manual's tables of features from their declarations. Run this file to update the pages.

A table follows a comment such as `<!-- generated from PileFeatures -->`.
"""

import re
from pathlib import Path

from solitaire_env.features.declarations import fields_of
from solitaire_env.features.dense_rows import MoveRow, PositionRow
from solitaire_env.features.inputs import ActionToken, CardToken
from solitaire_env.features.measures import Context, Measures
from solitaire_env.features.menu import MenuContext
from solitaire_env.features.menu_rows import MenuRow
from solitaire_env.features.obstacles import Obstacles
from solitaire_env.features.piles import PileFeatures
from solitaire_env.features.relatives import ActionFeatures, TopCardFeatures
from solitaire_env.features.sparse import FACT_KINDS
from solitaire_env.features.summary import QuietFeatures

PAGES = [Path(__file__).parents[2] / "docs" / name for name in ("features.md", "menu.md")]
GENERATED = re.compile(r"(<!-- generated from (\w+) -->\n\n)(?:\|.*\n)*")

# These groups are parts of other groups, whose tables link to the headings given here.
HEADINGS = {
    ActionFeatures: "The move",
    PileFeatures: "A pile",
    TopCardFeatures: "A top card",
    Context: "The context",
    Measures: "Measures",
    QuietFeatures: "The quiet position",
    Obstacles: "Obstacles",
}
GROUPS = {
    group.__name__: group
    for group in (*HEADINGS, MoveRow, PositionRow, MenuRow, MenuContext, CardToken, ActionToken)
}


def markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def field_row(name, field):
    """The name, the meaning and the scale of one field."""
    names = [feature.name.format(name) for feature in field.features]
    scales = {feature.scale for feature in field.features}
    scale = f"{scales.pop():g}" if len(scales) == 1 else "see there"
    if field.group is None:
        return [name_range(names[0], names[-1]), field.meaning, scale]
    heading = HEADINGS[field.group]
    meaning = f"{field.meaning} See [{heading}](#{heading.lower().replace(' ', '-')})."
    if "." not in names[0]:
        return [name_range(names[0], names[-1]), meaning, scale]
    first, last = (full_name.split(".")[0] + ".*" for full_name in (names[0], names[-1]))
    return [name_range(first, last), meaning, scale]


def name_range(first, last):
    return f"`{first}`" if first == last else f"`{first}` to `{last}`"


def table(source):
    if source == "FACT_KINDS":
        rows = [[f"`{kind.name}`", kind.meaning, " × ".join(map(str, kind.sizes))] for kind in FACT_KINDS]
        return markdown(["kind", "quantities", "rows"], rows)
    rows = [field_row(name, field) for name, field in fields_of(GROUPS[source]).items()]
    if all(scale == "1" for *_, scale in rows):
        return markdown(["name", "meaning"], [row[:2] for row in rows])
    return markdown(["name", "meaning", "scale"], rows)


def with_current_tables(text):
    return GENERATED.sub(lambda found: found[1] + table(found[2]), text)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(with_current_tables(page.read_text()))
