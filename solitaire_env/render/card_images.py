"""Images of cards and empty piles. They need no system font: suits are polygons, and text uses Pillow's."""

from collections.abc import Callable
from functools import cache
from math import cos, sin, tau

from PIL import Image, ImageDraw, ImageFont

from ..engine.cards import RANKS, Card

WIDTH = 72
HEIGHT = 96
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
Polygon = list[tuple[float, float]]


@cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


@cache
def face(card: Card, marked: bool) -> Image.Image:
    ink = RED if card.is_red else BLACK
    name = RANKS[card.rank - 1].replace("T", "10")

    def paint(pen: ImageDraw.ImageDraw) -> None:
        corner = (6 * _SCALE, 12 * _SCALE)
        pen.text(corner, name, ink, font(20 * _SCALE), anchor="lm", stroke_width=2, stroke_fill=ink)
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
def empty_pile(suit: str | None = None) -> Image.Image:
    """The image of an empty pile. An empty foundation shows its suit."""

    def paint(pen: ImageDraw.ImageDraw) -> None:
        if suit is not None:
            _draw_suit(pen, suit, WIDTH / 2, HEIGHT / 2, 16, FELT)

    return _card(DARK_FELT, PALE_FELT, paint)


def _card(paper: Colour, edge: Colour, paint: Callable[[ImageDraw.ImageDraw], None]) -> Image.Image:
    image = Image.new("RGBA", (WIDTH * _SCALE, HEIGHT * _SCALE))
    pen = ImageDraw.Draw(image)
    pen.rounded_rectangle((0, 0, image.width - 1, image.height - 1), 6 * _SCALE, paper, edge, _SCALE)
    paint(pen)
    return image.reduce(_SCALE)


def _draw_suit(pen: ImageDraw.ImageDraw, suit: str, x: float, y: float, radius: float, ink: Colour) -> None:
    for polygon in _suit_polygons()[suit]:
        pen.polygon([((x + dx * radius) * _SCALE, (y + dy * radius) * _SCALE) for dx, dy in polygon], ink)


@cache
def _suit_polygons() -> dict[str, list[Polygon]]:
    """The polygons of each suit's symbol, centred on the origin and with a radius of about 1."""
    angles = [tau * step / 48 for step in range(48)]
    heart = [_point_of_heart(angle) for angle in angles]
    inverted_heart = [(0.92 * x, -0.85 * y - 0.25) for x, y in heart]
    stem = [(0.0, 0.0), (0.12, 0.65), (0.4, 1.05), (-0.4, 1.05), (-0.12, 0.65)]
    leaves = []
    for x, y in ((0.0, -0.55), (-0.52, 0.2), (0.52, 0.2)):
        leaves.append([(x + 0.47 * cos(angle), y + 0.47 * sin(angle)) for angle in angles])
    between_leaves = [(0.0, -0.4), (0.4, 0.25), (-0.4, 0.25)]
    diamond = [(0.0, -1.1), (0.8, 0.0), (0.0, 1.1), (-0.8, 0.0)]
    return {"C": [*leaves, stem, between_leaves], "D": [diamond], "H": [heart], "S": [inverted_heart, stem]}


def _point_of_heart(angle: float) -> tuple[float, float]:
    """A point of the usual parametric heart curve. As in an image, y increases downwards."""
    height = 13 * cos(angle) - 5 * cos(2 * angle) - 2 * cos(3 * angle) - cos(4 * angle)
    return sin(angle) ** 3, -(height + 2.5) / 15
