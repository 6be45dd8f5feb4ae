"""Reading the deals that a user chooses, from a file of decks or a file of deal numbers."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from solitaire_env import Card, Rules
from solitaire_env.engine.checks import InputError
from solitaire_env.engine.deals import TALON, parse_deck
from solitaire_env.engine.moves import COLUMNS

from .deal_list import DealList  # Pickles of earlier releases look for this class in this module.
from .files import StrPath, check_size, checking
from .lines import read_lines

MAX_DECK_FILE_BYTES = 2**31
MAX_NUMBER_FILE_BYTES = 2**26
MAX_LISTED_DEALS = 1_000_000
_SPREADSHEET_ERROR = re.compile(
    r'#((?i:\w/\w)|N[AV]|[A-Z]+_[A-Z]+|[¡¿]?[^\Wa-z][^\sa-z,;"]*[!?])(?![^\s,;"\]])'
)
"""A cell such as `#N/A`, `#GETTING_DATA`, `#REF!` or `#NAME?`, also in translation: `#NV`, `#¡VALOR!`."""

DeckSource = StrPath | Iterable[str | Iterable[str | Card]]


def parse_deal_numbers(text: str) -> list[int]:
    """Parse numbers that are separated by commas, semicolons or spaces.

    `1,000` and the quoted `"1,234"` have a thousands separator, so they are errors and not two numbers.
    """
    numbers = []
    for token in re.findall(r'"[^"]*"|[^\s,;\[\]]+', text):
        word = token.strip('"')
        if not word:
            continue
        if not re.fullmatch("0|[1-9][0-9]{0,18}", word):
            raise InputError(
                f"{word[:40]!r} is not a deal number; "
                "give plain digits, with no thousands separator and no other column"
            )
        numbers.append(int(word))
    return numbers


def read_deal_numbers(path: Path) -> Iterator[int]:
    """Yield the deal numbers in a file. It may be a table with one column, whose heading is `deal`."""
    check_size(path, MAX_NUMBER_FILE_BYTES)
    for number, text in _without_comments(path):
        if not re.fullmatch(r' *"?deal"?[\s,;]*', text, re.IGNORECASE):
            with checking(f"{path}, line {number}"):
                deals = parse_deal_numbers(text)
            yield from deals


def _without_comments(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the number of each line, and its text before any `#`.

    A spreadsheet's error value also begins with `#`. It means that a deal is missing, so it is an error.
    """
    for number, line in read_lines(path, keep_comments=True):
        text = line.partition("#")[0]
        if error := _SPREADSHEET_ERROR.match(line, len(text)):
            raise InputError(
                f"{path}, line {number}: {error[0][:40]!r} is a spreadsheet's error value; "
                "correct that cell, or if this is a comment, put a space after the #"
            )
        yield number, text


def normalise_deck(rules: Rules, deck: Any) -> str:
    """Check a deck, and return its cards in standard notation with spaces between them."""
    return " ".join(map(str, parse_deck(rules, deck)))


def _deck_texts(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the number of each deck's first line, and the deck's text.

    A deck is one line, or a PySolFC board: a `Talon:` line followed by a line for each column.
    """
    lines = ((number, line) for number, line in _without_comments(path) if line.strip(' \t\n,;"'))
    for number, line in lines:
        deck_lines = [line]
        if TALON.search(line):
            deck_lines += [column for _, column in islice(lines, COLUMNS)]
        yield number, "\n".join(deck_lines)


def read_decks(rules: Rules, source: DeckSource, count: int | None) -> DealList:
    """Read and check the first `count` decks, or all decks if `count` is None."""
    numbered_decks: Iterable[tuple[int, Any]]
    if isinstance(source, str | os.PathLike):
        check_size(Path(source), MAX_DECK_FILE_BYTES)
        numbered_decks = _deck_texts(Path(source))
        label = f"{source}, line"
        location = f" in {source}"
    else:
        numbered_decks = enumerate(source, start=1)
        label = "deck"
        location = ""
    decks = DealList()
    for number, deck in numbered_decks:
        with checking(f"{label} {number}"):
            decks.append(normalise_deck(rules, deck))
        if len(decks) == count:
            break
    needed = count or 1
    if len(decks) < needed:
        raise InputError(f"found {len(decks):,} decks{location}, and need {needed:,}")
    return decks
