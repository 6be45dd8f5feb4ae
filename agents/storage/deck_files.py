"""Reading decks from a user's file or from a list."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from solitaire_env import Card, Rules
from solitaire_env.engine.checks import InputError
from solitaire_env.engine.decks import TALON
from solitaire_env.engine.moves import COLUMNS

from .comments import SEPARATOR_LINE, read_without_comments
from .deals import DealList, normalise_deck
from .files import StrPath, check_size, checking

MAX_DECK_FILE_BYTES = 2**31

DeckSource = StrPath | Iterable[str | Iterable[str | Card]]


def _deck_texts(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the number of each deck's first line, and the deck's text.

    A deck is one line, or a PySolFC board: a `Talon:` line followed by a line for each column.
    """
    lines = read_without_comments(path)
    for number, line in lines:
        if SEPARATOR_LINE.fullmatch(line):
            continue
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
        unit, origin = f"{source}, line", f" in {source}"
    else:
        numbered_decks = enumerate(source, start=1)
        unit, origin = "deck", ""
    decks = DealList()
    for number, deck in islice(numbered_decks, count):
        with checking(f"{unit} {number}"):
            decks.append(normalise_deck(rules, deck))
    needed = count or 1
    if len(decks) < needed:
        raise InputError(f"found {len(decks):,} decks{origin}, and need {needed:,}")
    return decks
