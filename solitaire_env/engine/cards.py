"""Cards: the `Card` that users see, and the codes 1 to 52 that kernels and observations use."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from .checks import InputError, check_choice, check_integer
from .compiler import inline

RANKS = "A23456789TJQK"
SUITS = "CDHS"
SUIT_SYMBOLS = "♣♦♥♠"
ACE, KING = 1, len(RANKS)
NO_CARD = 0
PACK_SIZE = 52
MAX_CARDS = 2 * PACK_SIZE
FOUNDATIONS = 2 * len(SUITS)

# Text from a phone may have an invisible Unicode variation selector after a suit symbol. It is removed.
_SUIT_LETTERS = str.maketrans(SUIT_SYMBOLS + "♧♢♡♤", SUITS * 2, "\ufe0e\ufe0f")
_SEPARATORS = re.compile(r"""[\s,;"'\[\]]+""")


@dataclass(frozen=True, order=True, slots=True)
class Card:
    """A playing card. It is immutable, sorts by rank and then by suit, and prints as `TH` (ten of hearts).

    Attributes:
        rank: From 1 (Ace) to 13 (King).
        suit: One of `"C"`, `"D"`, `"H"` and `"S"`.
    """

    rank: int
    suit: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "rank", check_integer("a card's rank", self.rank, ACE, KING))
        check_choice("suit", self.suit, SUITS)

    @staticmethod
    def parse(text: "str | Card") -> "Card":
        """Read a rank and a suit in any letter case, such as `TH`, `10h` or `10♥`."""
        name = str(text).strip().upper().translate(_SUIT_LETTERS).replace("10", "T")
        if name not in _BY_NAME:
            raise InputError(f"{text!r} is not a card; write a rank and a suit, as in AS, TH, 10h or Q♦")
        return _BY_NAME[name]

    @property
    def is_red(self) -> bool:
        """Whether the suit is diamonds or hearts."""
        return self.suit in "DH"

    def __str__(self) -> str:
        return RANKS[self.rank - 1] + self.suit

    def __repr__(self) -> str:
        return str(self)


_IN_CODE_ORDER = [Card(rank, suit) for rank in range(ACE, KING + 1) for suit in SUITS]
_BY_NAME = {str(card): card for card in _IN_CODE_ORDER}
_CODES = {card: code for code, card in enumerate(_IN_CODE_ORDER, start=1)}


def encode_card(card: Card) -> int:
    return _CODES[card]


def decode_card(code: int) -> Card:
    return _IN_CODE_ORDER[code - 1]


def parse_cards(cards: str | Iterable[str | Card]) -> list[Card]:
    """Read a sequence of cards, or one text with spaces, commas or semicolons between them."""
    if isinstance(cards, str):
        cards = filter(None, _SEPARATORS.split(cards))
    elif not isinstance(cards, Iterable):
        raise InputError(f"expected a sequence of cards, not {cards!r}")
    return [Card.parse(card) for card in cards]


@inline
def card_of(rank: int, suit: int) -> int:
    """The code of a card, given its rank from 1 to 13 and its suit's index in `SUITS`."""
    return 4 * (rank - 1) + suit + 1


@inline
def rank(card: int) -> int:
    """1 for an Ace to 13 for a King, and 0 for `NO_CARD`."""
    return (card + 3) >> 2


@inline
def suit(card: int) -> int:
    """The index of the card's suit in `SUITS`."""
    return (card - 1) & 3


@inline
def is_red(card: int) -> bool:
    return card & 2 != 0
