"""MkDocs hook: replace a comment such as `<!-- table of PileFeatures -->` with a table of those features."""

import re
from typing import Any

from solitaire_env.features.declarations import fields_of
from solitaire_env.features.dense_rows import MoveRow, PositionRow
from solitaire_env.features.measures import Context, Measures
from solitaire_env.features.menu import MenuContext
from solitaire_env.features.menu_rows import MenuRow
from solitaire_env.features.obstacles import Obstacles
from solitaire_env.features.piles import PileFeatures
from solitaire_env.features.relatives import ActionFeatures, TopCardFeatures
from solitaire_env.features.sparse import FACT_KINDS
from solitaire_env.features.summary import QuietFeatures
from solitaire_env.features.tokens import ActionToken, CardToken

# These groups are parts of other groups, whose tables link to the headings given here.
_HEADINGS = {
    ActionFeatures: "The move",
    PileFeatures: "A pile",
    TopCardFeatures: "A top card",
    Context: "The context",
    Measures: "Measures",
    QuietFeatures: "The quiet position",
    Obstacles: "Obstacles",
}
_GROUPS = {
    group.__name__: group
    for group in (*_HEADINGS, MoveRow, PositionRow, MenuRow, MenuContext, CardToken, ActionToken)
}


def on_page_markdown(markdown: str, **_: Any) -> str:
    return re.sub(r"<!-- table of (\w+) -->", lambda found: _table(found[1]), markdown)


def _table(source: str) -> str:
    if source == "FACT_KINDS":
        rows = [[f"`{kind.name}`", kind.meaning, " × ".join(map(str, kind.sizes))] for kind in FACT_KINDS]
        return _markdown(["kind", "quantities", "rows"], rows)
    rows = [_field_row(name, field) for name, field in fields_of(_GROUPS[source]).items()]
    if all(scale == "1" for *_, scale in rows):
        return _markdown(["name", "meaning"], [row[:2] for row in rows])
    return _markdown(["name", "meaning", "scale"], rows)


def _field_row(name: str, field: Any) -> list[str]:
    """The name, the meaning and the scale of one field."""
    names = [feature.name.format(name) for feature in field.features]
    scales = {feature.scale for feature in field.features}
    scale = f"{scales.pop():g}" if len(scales) == 1 else "see there"
    meaning = field.meaning
    if field.group is not None:
        heading = _HEADINGS[field.group]
        meaning += f" See [{heading}](#{heading.lower().replace(' ', '-')})."
        names = [re.sub(r"\..*", ".*", full_name) for full_name in names]
    first, last = names[0], names[-1]
    return [f"`{first}`" if first == last else f"`{first}` to `{last}`", meaning, scale]


def _markdown(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
