"""Which deals an evaluation plays: a range of numbers, or a list of decks."""

import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from solitaire_env import TEST_DEALS, VALIDATION_DEALS, Card, Rules
from solitaire_env.engine._checks import InputError, check_choice, check_integer
from solitaire_env.engine._deals import LAST_DEAL, TALON, check_deal, parse_deck
from solitaire_env.engine._moves import COLUMNS

from .._files import StrPath, check_size, digest_of, naming
from .lines import read_lines

DEFAULT_DEALS = 1000
MAX_DEALS = 100_000_000
MAX_DECK_FILE_BYTES = 2**31
SPLITS = {"test": TEST_DEALS, "validation": VALIDATION_DEALS}

Deal = int | str
"""A deal number, or a deck as its cards with spaces between them."""
DeckSource = StrPath | Iterable[str | Iterable[str | Card]]


class DealList:
    """Deals in order, kept in a temporary file so that memory stays flat."""

    def __init__(self, deals: Iterable[Deal] = ()) -> None:
        self._file, self._count = tempfile.TemporaryFile(), 0  # noqa: SIM115 (it lives as long as the list)
        weakref.finalize(self, self._file.close)
        for deal in deals:
            self.append(deal)

    def append(self, deal: Deal) -> None:
        with naming(tempfile.gettempdir()):
            self._file.write(f"{deal}\n".encode())
        self._count += 1

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Deal]:
        offset = 0
        for _ in range(self._count):
            self._file.seek(offset)
            line = self._file.readline().decode()
            offset += len(line)
            yield line.strip() if " " in line else int(line)


Deals = range | DealList


def choose_deals(
    rules: Rules, count: int | None, first_deal: int | None, split: str | None, decks: DeckSource | None
) -> Deals:
    count = None if count is None else check_integer("deals", count, 1, MAX_DEALS)
    if decks is not None:
        if first_deal is not None or split is not None:
            raise InputError("decks cannot be combined with a first deal or a split")
        return _read_decks(rules, decks, count)
    count = count or DEFAULT_DEALS
    pool = range(LAST_DEAL + 1)
    if split is not None:
        check_choice("split", split, SPLITS)
        pool = SPLITS[split]
    first = pool.start if first_deal is None else check_deal(first_deal)
    if first < pool.start or first + count > pool.stop:
        limits = f"{split or 'the'} deals, {pool.start:,} to {pool.stop - 1:,}"
        raise InputError(f"{count:,} deals from number {first:,} on do not fit in {limits}")
    return range(first, first + count)


def normal_deck(rules: Rules, deck: Any) -> str:
    return " ".join(map(str, parse_deck(rules, deck)))


def fingerprint(deals: Iterable[Deal]) -> str:
    return digest_of(f"{deal}\n".encode() for deal in deals)


def _deck_texts(path: Path) -> Iterator[tuple[int, str]]:
    """Each deck's text with the number of its first line. A board takes eight more."""
    bare = ((number, line.partition("#")[0]) for number, line in read_lines(path))
    lines = ((number, line) for number, line in bare if line.strip(' \t\n,;"'))
    for number, line in lines:
        columns = islice(lines, COLUMNS if TALON.search(line) else 0)
        yield number, "\n".join([line, *(column for _, column in columns)])


def _read_decks(rules: Rules, source: DeckSource, count: int | None) -> DealList:
    """The first `count` decks, or all. Every one is checked before any is played."""
    if isinstance(source, str | os.PathLike):
        check_size(Path(source), MAX_DECK_FILE_BYTES)
        name, numbered = f"{source}, line", _deck_texts(Path(source))
    else:
        name, numbered = "deck", enumerate(source, start=1)  # type: ignore[arg-type]
    decks = DealList()
    for number, deck in numbered:
        try:
            decks.append(normal_deck(rules, deck))
        except InputError as error:
            raise InputError(f"{name} {number}: {error}") from None
        if len(decks) == count:
            break
    if len(decks) < (count or 1):
        raise InputError(
            f"found {len(decks):,} decks{f' in {source}' * (name != 'deck')}, and need {count or 1:,}"
        )
    return decks
