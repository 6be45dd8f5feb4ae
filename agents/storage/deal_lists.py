"""Reading deal numbers from a user's text or file: a list of numbers, or a table with a `deal` column."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from solitaire_env.engine.checks import InputError

from .comments import read_without_comments
from .files import check_size, checking

MAX_NUMBER_FILE_BYTES = 2**26
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([ ,'’\xa0\u2009\u202f])[0-9]{3}(\1[0-9]{3})*")
"""A number with thousands separators. A full stop is not one, because `1.000` may mean 1."""
_HEADING = re.compile(r'(?:^|(?<=[\t;,]))[ "]*deals?[ "]*(?=[\t;,]|$)', re.IGNORECASE)


def parse_deal_numbers(text: str) -> list[int]:
    """Parse numbers that are separated by commas, semicolons or plain spaces, perhaps in brackets."""
    tokens = re.findall(r'"[^"]*"|[^ \t\r\n,;\[\]]+', text)
    return [_parse_number(word) for token in tokens if (word := token.strip('"').strip())]


def _parse_number(word: str) -> int:
    """Parse the text of one number, which may have a thousands separator, or end in `.0` as in pandas."""
    digits = re.sub(r"\D", "", word) if _GROUPED.fullmatch(word) else word.removesuffix(".0")
    if not re.fullmatch("0|[1-9][0-9]{0,18}", digits):
        raise InputError(
            f"{word[:40]!r} is not a deal number; give plain digits, or a table whose first line "
            "has the heading deal"
        )
    return int(digits)


def read_deal_numbers(path: Path) -> Iterator[int]:
    """Yield the deal numbers in a file: a list of them, or a table with a column whose heading is `deal`."""
    check_size(path, MAX_NUMBER_FILE_BYTES)
    read_row = None
    is_bracketed = False
    widths: Counter[int] = Counter()  # The lines that are not in a table, by how many numbers they have.
    for number, line in read_without_comments(path):
        text = line.strip("\n ")
        with checking(f"{path}, line {number}"):
            if _HEADING.search(text):
                read_row = _column_reader(text)
                continue
            is_bracketed = is_bracketed or text.startswith("[")
            if not (read_row or is_bracketed):
                _check_not_grouped(text)
            deals = (read_row or parse_deal_numbers)(text)
        # An empty first cell is a column too: pandas gives its index no heading.
        widths[len(deals) + (not read_row and text.startswith(","))] += 1
        yield from deals
    if len(widths) == 1 and widths.total() > 1 and not is_bracketed and (width := max(widths)) > 1:
        raise InputError(
            f"{path} is a table of {width} columns; give the column of deal numbers the heading deal"
        )


def _check_not_grouped(line: str) -> None:
    """Raise if a part of a line, such as `1,234` or `12 345`, could be one number as well as several."""
    for cell in re.split(r"[;\t]|, |,$", line):
        for part in (cell.strip(), *cell.split(" ")):
            if (grouped := _GROUPED.fullmatch(part)) and grouped[1] in ", ":
                raise InputError(
                    f"{part[:40]!r} may be one number with a thousands separator, or several numbers; "
                    "write each number on a line of its own, in plain digits"
                )


def _column_reader(heading: str) -> Callable[[str], list[int]]:
    """Return a function that reads the deal number in a row of the table that has this heading."""
    delimiter = next((mark for mark in "\t;," if mark in heading), ",")

    def cells(text: str) -> list[str]:
        try:
            rows = csv.reader([text], delimiter=delimiter, skipinitialspace=True, strict=True)
            return [cell.strip() for cell in next(rows)]
        except csv.Error as error:
            raise InputError(f"its quotes do not match, as when a cell has several lines: {error}") from None

    names = cells(heading)
    columns = [index for index, name in enumerate(names) if _HEADING.fullmatch(name)]
    if len(columns) != 1:
        raise InputError("a table must have one column headed deal")

    def read_row(text: str) -> list[int]:
        row = cells(text.rstrip(";") if len(names) == 1 else text)
        if any(row[len(names) :]):
            raise InputError(f"{text[:40]!r} has more columns than the heading, or a thousands separator")
        return [_parse_number(row[columns[0]] if columns[0] < len(row) else "")]

    return read_row
