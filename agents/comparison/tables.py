"""The layout of a comparison's report, as plain text and as Markdown."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..terminal import format_table, printable

Table = list[list[str]]
"""The headings, and then the rows. The first cell of a row is a name, which may be any text."""


class ReportText(NamedTuple):
    title: str
    tables: Sequence[Table]
    notes: Sequence[str]

    def to_text(self) -> str:
        tables = "\n\n".join(map(_text_table, self.tables))
        return "\n".join([printable(self.title), tables, *map(printable, self.notes)])

    def to_markdown(self) -> str:
        tables = map(_markdown_table, self.tables)
        return "\n\n".join([_escape(self.title), *tables, *map(_escape, self.notes)])


def _text_table(table: Table) -> str:
    headings, *rows = table
    return format_table(headings, [[printable(name), *cells] for name, *cells in rows])


def _markdown_table(table: Table) -> str:
    headings, *rows = ([_escape(name), *cells] for name, *cells in table)
    alignments = ["---"] + ["---:"] * (len(headings) - 1)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [headings, alignments, *rows])


def _escape(text: str) -> str:
    return re.sub(r"([\\`*_|<>\[\]~&$#])", r"\\\1", printable(text))
