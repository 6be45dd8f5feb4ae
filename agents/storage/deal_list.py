"""`DealList`: a list of deals that takes little memory."""

from array import array
from collections.abc import Iterable, Iterator
from typing import Any

Deal = int | str
"""A deal number, or a deck written as its cards with spaces between them."""

_CARDS = [rank + suit for suit in "CDHS" for rank in "A23456789TJQK"]
_CODES = {card: code for code, card in enumerate(_CARDS)}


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
