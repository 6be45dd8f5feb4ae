"""Deals as numbers or decks: keeping a list of them, and reading one from a user's file."""

import csv
import os
import re
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from solitaire_env import Card, Game, Rules
from solitaire_env.engine.checks import InputError
from solitaire_env.engine.deals import TALON, parse_deck
from solitaire_env.engine.moves import COLUMNS

from .files import StrPath, check_size, checking
from .lines import read_lines

Deal = int | str
"""A deal number, or a deck written as its cards with spaces between them."""

_CARDS = [rank + suit for suit in "CDHS" for rank in "A23456789TJQK"]
_CODES = {card: code for code, card in enumerate(_CARDS)}
MAX_DECK_FILE_BYTES = 2**31
MAX_NUMBER_FILE_BYTES = 2**26
MAX_LISTED_DEALS = 1_000_000
_SPREADSHEET_ERROR = re.compile(
    r'#((?i:\w/\w)|N[AV]|[A-Z]+_[A-Z]+|[¡¿]?[^\Wa-z][^\sa-z,;"]*[!?])(?![^\s,;"\]])'
)
"""A cell such as `#N/A`, `#GETTING_DATA`, `#REF!` or `#NAME?`, also in translation: `#NV`, `#¡VALOR!`."""
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([ ,'’\xa0\u2009\u202f])[0-9]{3}(\1[0-9]{3})*")
"""A number with thousands separators. A full stop is not one, because `1.000` may mean 1."""
_HEADING = re.compile(r'(?:^|(?<=[\t;,]))[ "]*deals?[ "]*(?=[\t;,]|$)', re.IGNORECASE)

DeckSource = StrPath | Iterable[str | Iterable[str | Card]]


class DealList:
    """Deal numbers or decks, in order. A number takes eight bytes, and a deck one more for each card."""

    def __init__(self, deals: Iterable[Deal] = ()) -> None:
        self._numbers = array("q")  # A deck stands here as its number of cards, negated.
        self._cards = bytearray()
        for deal in deals:
            self.append(deal)

    def append(self, deal: Deal) -> None:
        if isinstance(deal, str):
            cards = deal.split()
            self._cards.extend(map(_CODES.__getitem__, cards))
            deal = -len(cards)
        self._numbers.append(deal)

    def __reduce__(self) -> tuple[Any, ...]:
        return DealList, (list(self),)

    def __len__(self) -> int:
        return len(self._numbers)

    def __iter__(self) -> Iterator[Deal]:
        end = 0
        for number in self._numbers:
            if number < 0:
                start, end = end, end - number
                yield " ".join(map(_CARDS.__getitem__, self._cards[start:end]))
            else:
                yield number


Deals = range | list[int] | DealList


def name_deal(deal: Deal | Game) -> str:
    if isinstance(deal, Game):
        return "a given position"
    return f"deal {deal}" if isinstance(deal, int) else f"the deck that begins {deal[:23]}"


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
    for number, line in _without_comments(path):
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


def _without_comments(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the number of each line, and its text before any `#`, unless that is an empty row.

    A spreadsheet's error value also begins with `#`. It means that a deal is missing, so it is an error.
    """
    for number, line in read_lines(path, keep_comments=True):
        text = line.partition("#")[0]
        if error := _SPREADSHEET_ERROR.match(line, len(text)):
            raise InputError(
                f"{path}, line {number}: {error[0][:40]!r} is a spreadsheet's error value; "
                "correct that cell, or if this is a comment, put a space after the #"
            )
        if re.search(r'[^\s,;"]', text):
            yield number, text


def normalise_deck(rules: Rules, deck: Any) -> str:
    """Check a deck, and return its cards in standard notation with spaces between them."""
    return " ".join(map(str, parse_deck(rules, deck)))


def _deck_texts(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the number of each deck's first line, and the deck's text.

    A deck is one line, or a PySolFC board: a `Talon:` line followed by a line for each column.
    """
    lines = _without_comments(path)
    for number, line in lines:
        deck_lines = [line]
        if TALON.search(line):
            deck_lines += [column for _, column in islice(lines, COLUMNS)]
        yield number, "\n".join(deck_lines)


def read_decks(rules: Rules, source: DeckSource, count: int | None) -> DealList:
    """Read and check the first `count` decks, or all decks if `count` is None."""
    numbered_decks: Iterable[tuple[int, Any]]
    is_file = isinstance(source, str | os.PathLike)
    if isinstance(source, str | os.PathLike):
        check_size(Path(source), MAX_DECK_FILE_BYTES)
        numbered_decks = _deck_texts(Path(source))
    else:
        numbered_decks = enumerate(source, start=1)
    decks = DealList()
    for number, deck in islice(numbered_decks, count):
        with checking(f"{source}, line {number}" if is_file else f"deck {number}"):
            decks.append(normalise_deck(rules, deck))
    if len(decks) < (count or 1):
        place = f" in {source}" if is_file else ""
        raise InputError(f"found {len(decks):,} decks{place}, and need {count or 1:,}")
    return decks
