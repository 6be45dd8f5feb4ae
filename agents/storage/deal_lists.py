"""Reading deal numbers from a user's text or file: a list of numbers, or a table with a `deal` column."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path

from solitaire_env.engine.checks import InputError

from .comments import SEPARATOR_LINE, read_without_comments
from .files import check_size, checking

MAX_NUMBER_FILE_BYTES = 2**26
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([ ,'’\xa0\u2009\u202f])[0-9]{3}(\1[0-9]{3})*")
"""A number with thousands separators. A full stop is not one, because `1.000` may mean 1."""
_DEAL_HEADING = re.compile(r'[ "]*deals?[ "]*', re.IGNORECASE)
_DELIMITERS = "\t;,"
_MOST_TITLE_LINES = 20

_Lines = Iterator[tuple[int, str]]


def parse_deal_numbers(text: str) -> list[int]:
    """Parse numbers that are separated by commas, semicolons or plain spaces, perhaps in brackets."""
    tokens = re.findall(r'"[^"]*"|[^ \t\r\n,;\[\]]+', text)
    words = (token.strip('"').strip() for token in tokens)
    return [_parse_number(word) for word in words if word]


def _parse_number(word: str) -> int:
    """Parse the text of one number, which may have a thousands separator, or end in `.0` as in pandas."""
    digits = re.sub(r"\D", "", word) if _GROUPED.fullmatch(word) else word.removesuffix(".0")
    if not re.fullmatch("0|[1-9][0-9]{0,18}", digits):
        raise InputError(
            f"{word[:40]!r} is not a deal number; give plain digits, or a table with a column headed deal"
        )
    return int(digits)


def read_deal_numbers(path: Path) -> Iterator[int]:
    """Yield the deal numbers in a file: a list of them, or a table with a column whose heading is `deal`."""
    check_size(path, MAX_NUMBER_FILE_BYTES)
    lines = read_without_comments(path)
    top = list(islice(lines, _MOST_TITLE_LINES + 1))
    delimiters = _DELIMITERS
    if top and (declared := SEPARATOR_LINE.fullmatch(top[0][1])):
        delimiters = declared[1] + _DELIMITERS
        del top[0]
    for place, (_, line) in enumerate(top):
        if _is_heading(line, delimiters):
            _check_titles(path, top[:place])
            yield from _read_table(path, chain(top[place:], lines), delimiters)
            return
    yield from _read_list(path, chain(top, lines))


def _is_heading(line: str, delimiters: str) -> bool:
    cells = re.split(f"[\n{re.escape(delimiters)}]", line)
    return any(map(_DEAL_HEADING.fullmatch, cells))


def _check_titles(path: Path, titles: list[tuple[int, str]]) -> None:
    """Lines above a heading are skipped. A line of numbers is refused, because they may be deals."""
    for number, line in titles:
        if re.fullmatch(r'[\d\s,;"\[\]]+', line):
            raise InputError(
                f"{path}, line {number}: these numbers above the heading may be deals or a title; "
                "move them into the table, or begin the line with #"
            )


def _read_table(path: Path, lines: _Lines, delimiters: str) -> Iterator[int]:
    """Read a table from its heading on. If several tables were concatenated, each has its own heading."""
    read_row: Callable[[str], int]
    for number, line in lines:
        text = line.strip("\n ")
        with checking(f"{path}, line {number}"):
            if _is_heading(text, delimiters):
                read_row = _column_reader(text, delimiters)
            elif not SEPARATOR_LINE.fullmatch(line):
                yield read_row(text)


def _read_list(path: Path, lines: _Lines) -> Iterator[int]:
    is_bracketed = False
    widths: Counter[int] = Counter()  # How many lines have each number of cells.
    for number, line in lines:
        text = line.strip("\n ")
        is_bracketed = is_bracketed or text.startswith("[")
        with checking(f"{path}, line {number}"):
            if not is_bracketed:
                _check_not_grouped(text)
            deals = parse_deal_numbers(text)
        # An empty first cell is a column too: pandas gives its index no heading.
        empty_cells = 1 if text.startswith(",") else 0
        widths[len(deals) + empty_cells] += 1
        yield from deals
    has_equal_rows = len(widths) == 1 and widths.total() > 1
    if has_equal_rows and max(widths) > 1 and not is_bracketed:
        raise InputError(
            f"{path} is a table of {max(widths)} columns; give the column of deal numbers the heading deal"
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


def _column_reader(heading: str, delimiters: str) -> Callable[[str], int]:
    """Return a function that reads the deal number in a row of the table that has this heading."""
    delimiter = next((mark for mark in delimiters if mark in heading), ",")

    def cells(text: str) -> list[str]:
        try:
            rows = csv.reader([text], delimiter=delimiter, skipinitialspace=True, strict=True)
            return [cell.strip() for cell in next(rows)]
        except csv.Error as error:
            raise InputError(f"its quotes do not match, as when a cell has several lines: {error}") from None

    names = cells(heading)
    columns = [index for index, name in enumerate(names) if _DEAL_HEADING.fullmatch(name)]
    if len(columns) != 1:
        raise InputError("a table must have one column headed deal")

    [column] = columns

    def read_row(text: str) -> int:
        row = cells(text.rstrip(";") if len(names) == 1 else text)
        if any(row[len(names) :]):
            raise InputError(f"{text[:40]!r} has more columns than the heading, or a thousands separator")
        return _parse_number(row[column] if column < len(row) else "")

    return read_row
