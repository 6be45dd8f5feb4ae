"""Decks that a user writes out: reading them, and checking that they hold two packs."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain

import numpy as np

from .cards import ACE, SUITS, Card, encode_card, parse_cards
from .checks import InputError
from .deals import Cards
from .moves import COLUMNS
from .rules import Rules, describe_rules

TALON = re.compile(r"\ufeff?talon\s*:", re.IGNORECASE)
"""The start of a board in PySolFC's text format."""
_MOST_PROBLEMS = 4


def full_deck(rules: Rules) -> Counter[Card]:
    return Counter({Card(rank, suit): 2 for rank in range(ACE, rules.ranks + 1) for suit in SUITS})


def check_cards(rules: Rules, cards: Iterable[Card]) -> None:
    """Raise unless `cards` are exactly the two packs."""
    found, wanted = Counter(cards), full_deck(rules)
    problems = []
    for card in sorted(found - wanted):
        if card in wanted:
            problems.append(f"{card} appears {found[card]} times")
        else:
            problems.append(f"{card} is not in a short pack")
    problems += [f"{card} is missing" for card in sorted(wanted - found)]
    if not problems:
        return
    listed = ", ".join(problems[:_MOST_PROBLEMS])
    if len(problems) > _MOST_PROBLEMS:
        listed += f" and {len(problems) - _MOST_PROBLEMS} more"
    raise InputError(f"expected {rules.deck_size} cards, two of each, and got {found.total()}: {listed}")


def encode_cards(cards: Iterable[Card]) -> Cards:
    return np.array([encode_card(card) for card in cards], np.int8)


def parse_deck(rules: Rules, deck: str | Iterable[str | Card]) -> list[Card]:
    """Read cards in dealing order, or a board as PySolFC's tools print it."""
    if isinstance(deck, str) and TALON.search(deck):
        deck = _parse_board(rules, deck)
    cards = parse_cards(deck)
    check_cards(rules, cards)
    return cards


def _parse_board(rules: Rules, text: str) -> list[Card]:
    """Parse a PySolFC board: one line for the talon (the stock), then one line for each column.

    The angle brackets that mark a face-down card are ignored.
    """
    lines = re.sub("[<>]", " ", TALON.sub("", text)).splitlines()
    piles = [pile for pile in map(parse_cards, lines) if pile]
    heights = [len(column) for column in piles[1:]]
    if len(heights) != COLUMNS or len(set(heights)) > 1:
        raise InputError(f"a board has its talon and then 8 columns of one height, not the heights {heights}")
    if heights[0] != rules.opening_rows:
        raise InputError(
            f"the board has columns of height {heights[0]}, but {describe_rules(rules)} has "
            f"opening_rows={rules.opening_rows}; is it a board of another variant?"
        )
    talon, *columns = piles
    rows = zip(*columns, strict=True)
    return [*chain(*rows), *talon]
