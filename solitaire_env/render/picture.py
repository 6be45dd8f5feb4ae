"""A game as a picture of a card table. Every picture has the same size."""

from functools import cache

from PIL import Image, ImageDraw

from ..engine.cards import SUITS
from ..engine.game import BaseGame
from ..engine.layout import Pile
from ..engine.moves import COLUMNS, Move
from .cards import FELT, GOLD, PALE_FELT, STRIP, WHITE, WIDTH, back, face, font, slot
from .marks import landed, raised_foundation

SIZE = (800, 848)  # multiples of 16, as video codecs like
_MARGIN, _PITCH, _SIDE = 16, 84, 712  # the side holds the stock and the reserve
_FOUNDATIONS_TOP, _TABLEAU_TOP = 40, 164


def draw_picture(game: BaseGame, last_move: Move | None = None) -> Image.Image:
    """The table. The cards that `last_move` brought are gold, and a gold bar marks where they came from."""
    table, marks = Image.new("RGB", SIZE, FELT), landed(last_move)
    pen = ImageDraw.Draw(table)

    def label(x: int, y: int, text: str, source: object = "") -> None:
        left = last_move is not None and last_move.source == source
        pen.text((x + WIDTH // 2, y - 12), text, GOLD if left else PALE_FELT, font(15), "mm")
        if left:
            pen.rectangle((x + 6, y - 4, x + WIDTH - 7, y - 3), GOLD)

    status = "Won!" if game.won else f"{game.foundation_cards} of {game.rules.deck_size} cards up"
    pen.text((_MARGIN, 21), status, WHITE, font(18), "lm")
    if last_move:
        pen.text((_MARGIN + 7 * _PITCH + WIDTH, 21), f"last move  {last_move}", GOLD, font(18), "rm")
    raised = raised_foundation(game, last_move)
    for index, pile in enumerate(game.foundations):
        picture = face(pile[-1], index == raised) if pile else slot(SUITS[index // 2])
        table.paste(picture, (_MARGIN + index * _PITCH, _FOUNDATIONS_TOP), picture)
    for column in range(COLUMNS):
        label(_MARGIN + column * _PITCH, _TABLEAU_TOP, f"t{column}", column)
        _draw_pile(table, game.tableau[column], _MARGIN + column * _PITCH, _TABLEAU_TOP, marks.get(column, 0))

    label(_SIDE, _FOUNDATIONS_TOP, f"stock {game.stock_size}", "stock")
    stock = back() if game.stock_size else slot()
    table.paste(stock, (_SIDE, _FOUNDATIONS_TOP), stock)
    if game.rules.reserve != "never":
        label(_SIDE, _TABLEAU_TOP, "reserve", "reserve")
        _draw_pile(table, game.reserve, _SIDE, _TABLEAU_TOP, marks.get("reserve", 0))
    return table


def reduce_colours(picture: Image.Image) -> Image.Image:
    """The picture in one fixed palette, so that a GIF stores only what changes between frames."""
    return picture.quantize(palette=_palette(), dither=Image.Dither.NONE)


@cache
def _palette() -> Image.Image:
    return draw_picture(BaseGame(deal=0), Move.parse("deal")).quantize(48, Image.Quantize.FASTOCTREE)


def _draw_pile(table: Image.Image, pile: Pile, x: int, y: int, marked: int) -> None:
    """Fan a pile downwards. A long one lets its top card overhang the table's edge, and then closes up."""
    spacing = min(STRIP, (SIZE[1] - y - STRIP - 2) / max(len(pile) - 1, 1))
    pictures = [face(card, index >= len(pile) - marked) for index, card in enumerate(pile)] or [slot()]
    for index, picture in enumerate(pictures):
        table.paste(picture, (x, y + round(index * spacing)), picture)
