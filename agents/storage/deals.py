"""Deals as numbers or decks, compact lists of them, and the splits of the deal numbers."""

from array import array
from collections.abc import Iterable, Iterator
from typing import Any

from solitaire_env import TEST_DEALS, TRAINING_DEALS, VALIDATION_DEALS, Game, Rules
from solitaire_env.engine.decks import parse_deck

Deal = int | str
"""A deal number, or a deck written as its cards with spaces between them."""

_CARDS = [rank + suit for suit in "CDHS" for rank in "A23456789TJQK"]
_CODES = {card: code for code, card in enumerate(_CARDS)}
MAX_LISTED_DEALS = 1_000_000
SPLITS = {"test": TEST_DEALS, "validation": VALIDATION_DEALS, "training": TRAINING_DEALS}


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


def normalise_deck(rules: Rules, deck: Any) -> str:
    """Check a deck, and return its cards in standard notation with spaces between them."""
    return " ".join(map(str, parse_deck(rules, deck)))
