"""A game as aligned text, and the cards that both the text and the picture highlight."""

import os
import sys
from itertools import zip_longest

from ..engine.cards import RANKS, SUIT_SYMBOLS, SUITS, Card, encode_card
from ..engine.game import BaseGame, game_arrays
from ..engine.layout import Pile
from ..engine.moves import COLUMNS, Move, Place

_CELL = 6
_RED, _PLAIN = "\x1b[31m", "\x1b[0m"


def wants_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def _suit_signs() -> str:
    """The suit symbols, or the suit letters if standard output cannot encode the symbols."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return SUIT_SYMBOLS if SUIT_SYMBOLS.encode(encoding, "ignore").decode(encoding) == SUIT_SYMBOLS else SUITS


def draw_text(game: BaseGame, last_move: Move | None = None, *, colour: bool = False) -> str:
    """The game as text. A star marks the cards that `last_move` moved."""
    marks = cards_added(last_move)
    raised = raised_foundation(game, last_move)
    signs = _suit_signs()

    def cell(card: Card, marked: bool = False) -> str:
        text = f"{RANKS[card.rank - 1]}{signs[SUITS.index(card.suit)]}"
        painted = f"{_RED}{text}{_PLAIN}" if colour and card.is_red else text
        return painted + ("*" if marked else "").ljust(_CELL - len(text))

    def cells(pile: Pile, marked: int) -> list[str]:
        return [cell(card, index >= len(pile) - marked) for index, card in enumerate(pile)]

    status = f"stock {game.stock_size}   up {game.foundation_cards}/{game.rules.deck_size}"
    status += f"   last {last_move}" if last_move else ""
    status += "   won" if game.won else ""
    tops = [
        cell(pile[-1], n == raised) if pile else "--".ljust(_CELL) for n, pile in enumerate(game.foundations)
    ]
    lines = [status, "f  " + "".join(tops)]
    if game.rules.reserve != "never":
        lines.append("r  " + ("".join(cells(game.reserve, marks.get("reserve", 0))) or "--"))
    lines += ["", "   " + "".join(f"t{column}".ljust(_CELL) for column in range(COLUMNS))]
    columns = [cells(pile, marks.get(column, 0)) for column, pile in enumerate(game.tableau)]
    lines += ["   " + "".join(row) for row in zip_longest(*columns, fillvalue=" " * _CELL)]
    return "\n".join(line.rstrip() for line in lines)


def cards_added(move: Move | None) -> dict[Place, int]:
    """How many cards `move` put on top of each place."""
    if move is None:
        return {}
    return dict.fromkeys(range(COLUMNS), 1) if move.source == "stock" else {move.target: move.count}


def raised_foundation(game: BaseGame, move: Move | None) -> int | None:
    """Which of the eight foundations `move` added to, if any."""
    if move is None or move.target != "foundation":
        return None
    card = game_arrays(game)[0]["last_up"][0]
    return next(
        (n for n, pile in enumerate(game.foundations) if pile and encode_card(pile[-1]) == card), None
    )
