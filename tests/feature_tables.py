"""Write the tables of docs/features.md from the features' declarations: `python tests/feature_tables.py`."""

import re
from pathlib import Path

from solitaire_env.features.context import Context
from solitaire_env.features.declarations import fields_of, names_of
from solitaire_env.features.dense import OWN_MOVE_NAMES
from solitaire_env.features.dense_rows import MoveRow, PositionRow
from solitaire_env.features.measures import Measures
from solitaire_env.features.menu_rows import MenuRow
from solitaire_env.features.obstacles import Obstacles
from solitaire_env.features.piles import PileFeatures
from solitaire_env.features.quiet import QuietFeatures
from solitaire_env.features.relatives import ActionFeatures, TopCardFeatures
from solitaire_env.features.tokens import ActionToken, CardToken

PAGE = Path(__file__).parents[1] / "docs" / "features.md"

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
GROUPS_IN_PAGE_ORDER = [MoveRow, PositionRow, *HEADINGS, MenuRow, CardToken, ActionToken]
TABLE = re.compile(r"(?:^\|.*\n)+", re.MULTILINE)


def with_current_tables(page):
    first_text, *later_texts = TABLE.split(page)
    pairs = zip(GROUPS_IN_PAGE_ORDER, later_texts, strict=True)
    return first_text + "".join(table_of(group) + text for group, text in pairs)


def table_of(group):
    columns = OWN_MOVE_NAMES if group is MoveRow else names_of(group)
    rows = [row_of(name, field, columns) for name, field in fields_of(group).items()]
    header = ["offset" if group in HEADINGS else "index", "name", "meaning", "scale"]
    if not any(row[-1] for row in rows):
        header.pop()
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"|{'|'.join(cells[: len(header)])}|\n" for cells in lines)


def row_of(name, field, columns):
    """The indices, the name, the meaning and the scale of one field."""
    names = [feature.name.format(name) for feature in field.features]
    indices = span([columns.index(one) for one in names]) if names[0] in columns else "none"
    scales = {feature.scale for feature in field.features}
    scale = f"{max(scales):g}" if len(scales) == 1 and scales != {1} else ""
    meaning = field.meaning
    if field.group is not None:
        heading = HEADINGS[field.group]
        meaning += f" See [{heading}](#{heading.lower().replace(' ', '-')})."
        names = [re.sub(r"\..*", ".*", one) for one in names]
    return [indices, span([f"`{one}`" for one in names]), meaning, scale]


def span(items):
    return str(items[0]) if items[0] == items[-1] else f"{items[0]} to {items[-1]}"


if __name__ == "__main__":
    PAGE.write_text(with_current_tables(PAGE.read_text("utf-8")), "utf-8")
