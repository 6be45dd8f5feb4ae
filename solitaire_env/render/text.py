"""A game as aligned text."""

import os
import sys
from itertools import zip_longest

from ..engine.cards import RANKS, SUIT_SYMBOLS, SUITS, Card
from ..engine.game import BaseGame
from ..engine.layout import Pile
from ..engine.moves import COLUMNS, Move
from .highlights import cards_added, raised_foundation

_CELL = 6  # the width of a column, in characters
_RED = "\x1b[31m"
_PLAIN = "\x1b[0m"


def wants_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def draw_text(game: BaseGame, last_move: Move | None = None, *, colour: bool = False) -> str:
    """The game as text. A star marks the cards that `last_move` moved."""
    added = cards_added(last_move)
    raised = raised_foundation(game, last_move)
    signs = _suit_signs()

    def cell(card: Card, marked: bool) -> str:
        name = RANKS[card.rank - 1] + signs[SUITS.index(card.suit)]
        padding = ("*" if marked else "").ljust(_CELL - len(name))
        if colour and card.is_red:
            return _RED + name + _PLAIN + padding
        return name + padding

    def cells(pile: Pile, marked_cards: int) -> list[str]:
        first_marked = len(pile) - marked_cards
        return [cell(card, index >= first_marked) for index, card in enumerate(pile)]

    foundations = ""
    for index, pile in enumerate(game.foundations):
        foundations += cell(pile[-1], index == raised) if pile else "--".ljust(_CELL)
    lines = [_status(game, last_move), "f  " + foundations]
    if game.rules.reserve != "never":
        reserve = "".join(cells(game.reserve, added.get("reserve", 0)))
        lines.append("r  " + (reserve or "--"))
    lines.append("")
    lines.append("   " + "".join(f"t{column}".ljust(_CELL) for column in range(COLUMNS)))
    columns = [cells(pile, added.get(column, 0)) for column, pile in enumerate(game.tableau)]
    for row in zip_longest(*columns, fillvalue=" " * _CELL):
        lines.append("   " + "".join(row))
    return "\n".join(line.rstrip() for line in lines)


def _status(game: BaseGame, last_move: Move | None) -> str:
    status = f"stock {game.stock_size}   up {game.foundation_cards}/{game.rules.deck_size}"
    if last_move is not None:
        status += f"   last {last_move}"
    if game.won:
        status += "   won"
    return status


def _suit_signs() -> str:
    """The suit symbols, or the suit letters if standard output cannot encode the symbols."""
    try:
        SUIT_SYMBOLS.encode(getattr(sys.stdout, "encoding", None) or "utf-8")
    except UnicodeEncodeError:
        return SUITS
    return SUIT_SYMBOLS
