"""A position as `Card` objects, and its text format."""

from collections import Counter
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from .cards import ACE, SUITS, Card, encode_card, parse_cards
from .checks import InputError, check_choice
from .decks import check_cards, full_deck
from .legality import builds_on
from .moves import COLUMNS
from .rules import Rules, compile_rules, describe_rules, parse_rules

Pile = tuple[Card, ...]

_COLUMN_LABELS = [f"t{column}" for column in range(COLUMNS)]
_LABELS = ["rules", "foundations", *_COLUMN_LABELS, "reserve", "stock"]


@dataclass(frozen=True)
class Layout:
    """The location of every card. A pile lists its bottom card first, and the stock its next card first."""

    rules: Rules
    tableau: tuple[Pile, ...]
    reserve: Pile
    foundation_tops: Pile
    stock: Pile

    def __str__(self) -> str:
        piles = [self.foundation_tops, *self.tableau, self.reserve, self.stock]
        values = [describe_rules(self.rules), *(" ".join(map(str, pile)) for pile in piles)]
        return "\n".join(f"{label}: {value}".rstrip() for label, value in zip(_LABELS, values, strict=True))

    def check(self) -> None:
        """Raise unless this could be a position of the game."""
        for suit, count in Counter(card.suit for card in self.foundation_tops).items():
            if count > 2:
                raise InputError(f"suit {suit} has two foundations, not {count}")
        check_cards(
            self.rules, chain(*self.tableau, self.reserve, self.stock, *foundations(self.foundation_tops))
        )
        most = self.rules.deck_size - COLUMNS * self.rules.opening_rows
        if len(self.stock) % COLUMNS or len(self.stock) > most:
            raise InputError(f"the stock holds whole rows of 8, up to {most} cards, not {len(self.stock)}")
        if self.reserve:
            self._check_reserve()

    def _check_reserve(self) -> None:
        rules = self.rules
        if rules.reserve == "never":
            raise InputError("this game has no reserve")
        if rules.reserve == "stock-empty" and self.stock:
            raise InputError("the reserve opens only once the stock is empty")
        if len(self.reserve) > 1 and not rules.move_runs:
            raise InputError("the reserve holds only one card")
        for parent, card in pairwise(self.reserve):
            if not is_built(rules, card, parent):
                raise InputError(f"the reserve holds a run, and {card} does not build on {parent}")


def is_built(rules: Rules, card: Card, parent: Card) -> bool:
    """Whether `card` may lie on `parent` in a run."""
    return builds_on(compile_rules(rules).view(np.recarray)[0], encode_card(card), encode_card(parent))


def foundations(tops: Pile) -> tuple[Pile, ...]:
    """The eight foundations with these top cards: two for each suit, the higher one first."""
    piles = []
    for suit in SUITS:
        heights = [card.rank for card in tops if card.suit == suit]
        heights += [0] * (2 - len(heights))  # An empty foundation has no top card.
        for height in sorted(heights, reverse=True):
            piles.append(tuple(Card(rank, suit) for rank in range(ACE, height + 1)))
    return tuple(piles)


def parse_layout(text: str, rules: Rules | None) -> Layout:
    """Read a written position. Without a `stock` line, the cards that it does not name are the stock."""
    piles: dict[str, Pile] = {}
    for number, line in enumerate(text.removeprefix("\ufeff").splitlines(), start=1):
        content, _, _comment = line.partition("#")
        label, _, value = content.lower().strip().partition(":")
        label = label.strip()
        if not label and not value:
            continue
        try:
            check_choice("label", label, _LABELS)
            if label in piles:
                raise InputError(f"{label} is given twice")
            if label != "rules":
                piles[label] = tuple(parse_cards(value))
            else:
                written = parse_rules(value)
                if rules not in (None, written):
                    raise InputError(f"the position is written for other rules: {describe_rules(written)}")
                rules = written
        except InputError as error:
            raise InputError(f"line {number}: {error}") from None
    if rules is None:
        raise InputError("the position has no 'rules:' line, so the rules must be given")
    tableau = tuple(piles.get(label, ()) for label in _COLUMN_LABELS)
    reserve = piles.get("reserve", ())
    tops = piles.get("foundations", ())
    unnamed = full_deck(rules) - Counter(chain(*tableau, reserve, *foundations(tops)))
    return Layout(rules, tableau, reserve, tops, piles.get("stock", tuple(sorted(unnamed.elements()))))
