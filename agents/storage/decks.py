"""Files of decks or of deal numbers, and lists of deals of any length."""

import os
import re
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from itertools import chain, islice, starmap
from pathlib import Path
from typing import Any

from solitaire_env import Card, Rules
from solitaire_env.engine.checks import InputError
from solitaire_env.engine.deals import TALON, parse_deck
from solitaire_env.engine.moves import COLUMNS

from .files import StrPath, check_size, checking, naming_in_errors
from .lines import read_lines

MAX_DECK_FILE_BYTES = 2**31
MAX_NUMBER_FILE_BYTES = 2**26
MAX_LISTED_DEALS = 1_000_000
_BLOCK_BYTES = 2**17
_SPREADSHEET_ERROR = re.compile(
    r'#((?i:\w/\w)|N[AV]|[A-Z]+_[A-Z]+|[¡¿]?[^\Wa-z][^\sa-z,;"]*[!?])(?![^\s,;"\]])'
)
"""A cell such as `#N/A`, `#GETTING_DATA`, `#REF!` or `#NAME?`, also in translation: `#NV`, `#¡VALOR!`."""

Deal = int | str
"""A deal number, or a deck as its cards with spaces between them."""
DeckSource = StrPath | Iterable[str | Iterable[str | Card]]


class DealList:
    """Deals in order. A long list goes to a temporary file, which is open only while a block is moved."""

    def __init__(self, deals: Iterable[Deal] = ()) -> None:
        self._count = 0
        self._path: Path | None = None
        self._blocks: list[tuple[int, int]] = []  # The offset and size of each block of lines in the file.
        self._tail = bytearray()  # The lines that follow those blocks.
        for deal in deals:
            self.append(deal)

    def append(self, deal: Deal) -> None:
        self._tail += f"{deal}\n".encode()
        self._count += 1
        if len(self._tail) >= _BLOCK_BYTES:
            self._write_block()

    def _write_block(self) -> None:
        with naming_in_errors(tempfile.gettempdir()):
            if self._path is None:
                descriptor, name = tempfile.mkstemp(prefix="solitaire-deals-")
                os.close(descriptor)
                self._path = Path(name)
                weakref.finalize(self, _remove_own_file, self._path, os.getpid())
            with self._path.open("ab") as file:
                self._blocks.append((file.tell(), file.write(self._tail)))
        self._tail = bytearray()

    def _read_block(self, offset: int, size: int) -> bytes:
        assert self._path is not None
        with self._path.open("rb") as file:
            file.seek(offset)
            return file.read(size)

    def __reduce__(self) -> tuple[Any, ...]:
        return DealList, (list(self),)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Deal]:
        for block in chain(starmap(self._read_block, self._blocks), [bytes(self._tail)]):
            for line in block.decode().splitlines():
                yield line if " " in line else int(line)


def _remove_own_file(path: Path, owner: int) -> None:
    """A forked process has a copy of its parent's list, and must leave the parent's file alone."""
    if os.getpid() == owner:
        path.unlink(missing_ok=True)


def parse_deal_numbers(text: str) -> list[int]:
    """Numbers separated by commas, semicolons or spaces. Neither `1,000` nor `"1,234"` passes for two."""
    words = [word.strip('"') for word in re.findall(r'"[^"]*"|[^\s,;\[\]]+', text)]
    for word in filter(None, words):
        if not re.fullmatch("0|[1-9][0-9]{0,18}", word):
            raise InputError(
                f"{word[:40]!r} is not a deal number; "
                "give plain digits, with no thousands separator and no other column"
            )
    return [int(word) for word in words if word]


def read_deal_numbers(path: Path) -> Iterator[int]:
    """The numbers in a file, which may be a table's one column under the heading `deal`."""
    check_size(path, MAX_NUMBER_FILE_BYTES)
    for number, text in _without_comments(path):
        if not re.fullmatch(r' *"?deal"?[\s,;]*', text, re.IGNORECASE):
            with checking(f"{path}, line {number}"):
                deals = parse_deal_numbers(text)
            yield from deals


def _without_comments(path: Path) -> Iterator[tuple[int, str]]:
    """Each line up to its `#`. A spreadsheet's error value begins the same way, but marks a missing deal."""
    for number, line in read_lines(path, keep_comments=True):
        text = line.partition("#")[0]
        if error := _SPREADSHEET_ERROR.match(line, len(text)):
            raise InputError(
                f"{path}, line {number}: {error[0][:40]!r} is a spreadsheet's error value; "
                "correct that cell, or if this is a comment, put a space after the #"
            )
        yield number, text


def normal_deck(rules: Rules, deck: Any) -> str:
    return " ".join(map(str, parse_deck(rules, deck)))


def _deck_texts(path: Path) -> Iterator[tuple[int, str]]:
    """Each deck's text with the number of its first line. A board takes eight more."""
    lines = ((number, line) for number, line in _without_comments(path) if line.strip(' \t\n,;"'))
    for number, line in lines:
        columns = islice(lines, COLUMNS if TALON.search(line) else 0)
        yield number, "\n".join([line, *(column for _, column in columns)])


def read_decks(rules: Rules, source: DeckSource, count: int | None) -> DealList:
    """The first `count` decks, or all. Every one is checked before any is played."""
    if isinstance(source, str | os.PathLike):
        check_size(Path(source), MAX_DECK_FILE_BYTES)
        name, numbered = f"{source}, line", _deck_texts(Path(source))
    else:
        name, numbered = "deck", enumerate(source, start=1)  # type: ignore[arg-type]
    decks = DealList()
    for number, deck in numbered:
        with checking(f"{name} {number}"):
            decks.append(normal_deck(rules, deck))
        if len(decks) == count:
            break
    if len(decks) < (count or 1):
        raise InputError(
            f"found {len(decks):,} decks{f' in {source}' * (name != 'deck')}, and need {count or 1:,}"
        )
    return decks
