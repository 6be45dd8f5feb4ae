"""A game as a picture of fixed size. It needs no system font: suits are polygons, and text uses Pillow's."""

from collections.abc import Callable
from functools import cache
from math import cos, sin, tau

from PIL import Image, ImageDraw, ImageFont

from ..engine.cards import RANKS, SUITS, Card
from ..engine.game import BaseGame
from ..engine.layout import Pile
from ..engine.moves import COLUMNS, Move
from .text import cards_added, raised_foundation

WIDTH, HEIGHT = 72, 96
STRIP = 26
"""The height of the strip at the top of a card that shows its rank and suit."""

WHITE = (253, 252, 247)
RED = (200, 28, 40)
BLACK = (26, 28, 34)
GOLD = (255, 226, 122)
FELT = (24, 104, 66)
DARK_FELT = (17, 80, 51)
PALE_FELT = (126, 178, 150)
_EDGE = (120, 122, 118)
_BLUE = (38, 72, 142)
_PALE_BLUE = (104, 136, 200)
_SCALE = 4  # Cards are drawn larger and then downsampled, for anti-aliasing.

Colour = tuple[int, int, int]


@cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


@cache
def face(card: Card, marked: bool) -> Image.Image:
    ink = RED if card.is_red else BLACK
    name = RANKS[card.rank - 1].replace("T", "10")

    def paint(pen: ImageDraw.ImageDraw) -> None:
        pen.text(
            (6 * _SCALE, 12 * _SCALE), name, ink, font(20 * _SCALE), "lm", stroke_width=2, stroke_fill=ink
        )
        _draw_suit(pen, card.suit, WIDTH - 15, 12, 8, ink)
        _draw_suit(pen, card.suit, WIDTH / 2, 60, 21, ink)

    return _card(GOLD if marked else WHITE, _EDGE, paint)


@cache
def back() -> Image.Image:
    def paint(pen: ImageDraw.ImageDraw) -> None:
        inner = [edge * _SCALE for edge in (4, 4, WIDTH - 4, HEIGHT - 4)]
        pen.rounded_rectangle(inner, 4 * _SCALE, _BLUE)
        for x in range(14, WIDTH - 8, 11):
            for y in range(15, HEIGHT - 8, 11):
                _draw_suit(pen, "D", x, y, 4, _PALE_BLUE)

    return _card(WHITE, _EDGE, paint)


@cache
def slot(suit: str = "") -> Image.Image:
    """The picture of an empty pile. An empty foundation shows its suit."""
    return _card(DARK_FELT, PALE_FELT, lambda pen: _draw_suit(pen, suit, WIDTH / 2, HEIGHT / 2, 16, FELT))


def _card(paper: Colour, edge: Colour, paint: Callable[[ImageDraw.ImageDraw], None]) -> Image.Image:
    image = Image.new("RGBA", (WIDTH * _SCALE, HEIGHT * _SCALE))
    pen = ImageDraw.Draw(image)
    pen.rounded_rectangle((0, 0, image.width - 1, image.height - 1), 6 * _SCALE, paper, edge, _SCALE)
    paint(pen)
    return image.reduce(_SCALE)


def _draw_suit(pen: ImageDraw.ImageDraw, suit: str, x: float, y: float, radius: float, ink: Colour) -> None:
    angles = [tau * step / 48 for step in range(48)]
    heart = [
        (sin(t) ** 3, -(13 * cos(t) - 5 * cos(2 * t) - 2 * cos(3 * t) - cos(4 * t) + 2.5) / 15)
        for t in angles
    ]
    stem = [(0.0, 0.0), (0.12, 0.65), (0.4, 1.05), (-0.4, 1.05), (-0.12, 0.65)]
    leaves = [
        [(a + 0.47 * cos(t), b + 0.47 * sin(t)) for t in angles]
        for a, b in ((0, -0.55), (-0.52, 0.2), (0.52, 0.2))
    ]
    outlines = {
        "C": [*leaves, stem, [(0, -0.4), (0.4, 0.25), (-0.4, 0.25)]],
        "D": [[(0, -1.1), (0.8, 0), (0, 1.1), (-0.8, 0)]],
        "H": [heart],
        "S": [[(0.92 * a, -0.85 * b - 0.25) for a, b in heart], stem],
    }
    for outline in outlines.get(suit, []):
        pen.polygon([((x + a * radius) * _SCALE, (y + b * radius) * _SCALE) for a, b in outline], ink)


SIZE = (800, 848)  # Video codecs prefer multiples of 16.
_MARGIN = 16
_PITCH = 84  # the horizontal distance between columns
_SIDE = 712  # the x coordinate of the stock and the reserve
_FOUNDATIONS_TOP = 40
_TABLEAU_TOP = 164


def draw_picture(game: BaseGame, last_move: Move | None = None) -> Image.Image:
    """Draw the game. The cards that `last_move` moved are gold, and a gold bar marks their source."""
    table = Image.new("RGB", SIZE, FELT)
    marks = cards_added(last_move)
    pen = ImageDraw.Draw(table)

    def label(x: int, y: int, text: str, source: object = "") -> None:
        is_source = last_move is not None and last_move.source == source
        pen.text((x + WIDTH // 2, y - 12), text, GOLD if is_source else PALE_FELT, font(15), "mm")
        if is_source:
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
    """Draw a pile fanned downwards. In a long pile, the top card is cropped and then the spacing shrinks."""
    spacing = min(STRIP, (SIZE[1] - y - STRIP - 2) / max(len(pile) - 1, 1))
    pictures = [face(card, index >= len(pile) - marked) for index, card in enumerate(pile)] or [slot()]
    for index, picture in enumerate(pictures):
        table.paste(picture, (x, y + round(index * spacing)), picture)
