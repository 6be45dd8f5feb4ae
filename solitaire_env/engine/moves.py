"""Moves: the `Move` that users see, and the 14-bit codes that kernels use."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Literal

from .cards import KING, Card, decode_card, encode_card
from .checks import InputError
from .compiler import inline

# Piles 0 to 7 are the columns.
COLUMNS = 8
RESERVE = 8
FOUNDATION = 9
STOCK = 10
PILES = COLUMNS + 1  # the columns and the reserve
MAX_RUN = KING

DEAL = STOCK
"""The code of the move that deals a row from the stock."""
MOVE_CODES = 1 << 14

Place = int | Literal["reserve", "foundation", "stock", "tableau"]
_PILE_PLACES: tuple[Place, ...] = (*range(COLUMNS), "reserve", "foundation")
"""The place that each pile's number stands for."""
_PILE_LETTERS = (*(f"t{column}" for column in range(COLUMNS)), "r", "f")
_PLACES = dict(zip(_PILE_LETTERS, _PILE_PLACES, strict=True))
_LETTERS = dict(zip(_PILE_PLACES, _PILE_LETTERS, strict=True))
_NOTATION = re.compile(
    r"(?:(?P<source>t[0-7]|r)|f(?P<card>[^>]+))>(?P<target>t[0-7]|r|f)(?::(?P<count>\d\d?))?"
)


class IllegalMoveError(InputError):
    """Raised for a move that the rules or an environment's action mask do not allow. It is a `ValueError`."""


@dataclass(frozen=True, slots=True)
class Move:
    """A move. It is immutable. Create one with `Move.parse`; `str(move)` returns its notation.

    Attributes:
        source: A column from 0 to 7, `"reserve"`, `"foundation"`, or `"stock"` for dealing a row.
        target: A column from 0 to 7, `"reserve"`, `"foundation"`, or `"tableau"` for dealing a row.
        count: The number of cards that move.
        card: For a move from a foundation, the card that moves. Otherwise None.
    """

    source: Place
    target: Place
    count: int = 1
    card: Card | None = None

    @staticmethod
    def parse(text: "str | Move") -> "Move":
        """Read a move, which need not be legal in any position. Other text raises `IllegalMoveError`.

        The forms are `t2>t5:3` (three cards from column 2 to column 5), `t2>f` (to a foundation), `t2>r:1`
        (to the reserve), `r>t5:1`, `r>f`, `f7H>t5` (the 7 of hearts from a foundation to column 5) and
        `deal`. The count `:1` is optional.
        """
        return _parse(str(text))

    def __str__(self) -> str:
        if self.source == "stock":
            return "deal"
        source, target = (_LETTERS.get(place, place) for place in (self.source, self.target))
        text = f"{source}{self.card or ''}>{target}"
        if self.count == 1 and "foundation" in (self.source, self.target):
            return text
        return f"{text}:{self.count}"

    def __repr__(self) -> str:
        return str(self)


@lru_cache(maxsize=4096)
def _parse(text: str) -> Move:
    compact = "".join(text.lower().split())
    if compact == "deal":
        return Move("stock", "tableau", COLUMNS)
    match = _NOTATION.fullmatch(compact)
    if not match:
        raise IllegalMoveError(
            f"{text!r} is not a move; write t2>t5:3, t2>f, t2>r:1, r>t5:1, f7H>t5 or deal (columns 0 to 7)"
        )
    try:
        card = Card.parse(match["card"]) if match["card"] else None
    except InputError as error:
        raise IllegalMoveError(f"{text!r} is not a move: {error}") from None
    source = _PLACES[match["source"]] if card is None else "foundation"
    count = 1 if match["count"] is None else int(match["count"])
    move = Move(source, _PLACES[match["target"]], count, card)
    if "foundation" in (move.source, move.target) and move.count != 1:
        raise IllegalMoveError(f"{text!r} is not a move: cards go to and from a foundation one at a time")
    if not 1 <= move.count <= MAX_RUN:
        raise IllegalMoveError(f"{text!r} is not a move: a run has 1 to {MAX_RUN} cards")
    return move


@inline
def move_of(source: int, target: int, detail: int) -> int:
    """A move's code. `detail` is the number of cards, or the card if the source is a foundation."""
    return source | target << 4 | detail << 8


@inline
def source_of(move: int) -> int:
    return move & 15


@inline
def target_of(move: int) -> int:
    return move >> 4 & 15


@inline
def detail_of(move: int) -> int:
    return move >> 8


def encode_move(move: Move) -> int:
    if move.source == "stock":
        return DEAL
    detail = encode_card(move.card) if move.card else move.count
    return move_of(_PILE_PLACES.index(move.source), _PILE_PLACES.index(move.target), detail)


@cache
def decode_move(code: int) -> Move:
    if code == DEAL:
        return Move.parse("deal")
    source = _PILE_PLACES[source_of(code)]
    target = _PILE_PLACES[target_of(code)]
    detail = detail_of(code)
    if source == "foundation":
        return Move(source, target, card=decode_card(detail))
    return Move(source, target, detail)
