"""A game as a picture of fixed size."""

from functools import cache

from PIL import Image, ImageDraw

from ..engine.cards import SUITS
from ..engine.game import BaseGame
from ..engine.layout import Pile
from ..engine.moves import COLUMNS, Move, Place
from .card_images import FELT, GOLD, PALE_FELT, STRIP, WHITE, WIDTH, back, empty_pile, face, font
from .highlights import cards_added, raised_foundation

SIZE = (800, 848)  # Video codecs prefer multiples of 16.
_MARGIN = 16
_PITCH = 84  # the horizontal distance between columns
_SIDE = 712  # the x coordinate of the stock and the reserve
_FOUNDATIONS_TOP = 40
_TABLEAU_TOP = 164


def draw_picture(game: BaseGame, last_move: Move | None = None) -> Image.Image:
    """Draw the game. The cards that `last_move` moved are gold, and a gold bar marks their source."""
    table = Image.new("RGB", SIZE, FELT)
    added = cards_added(last_move)
    pen = ImageDraw.Draw(table)

    def label(x: int, y: int, text: str, place: Place) -> None:
        is_source = last_move is not None and last_move.source == place
        pen.text((x + WIDTH // 2, y - 12), text, GOLD if is_source else PALE_FELT, font(15), "mm")
        if is_source:
            pen.rectangle((x + 6, y - 4, x + WIDTH - 7, y - 3), GOLD)

    status = "Won!" if game.won else f"{game.foundation_cards} of {game.rules.deck_size} cards up"
    pen.text((_MARGIN, 21), status, WHITE, font(18), "lm")
    if last_move is not None:
        pen.text((_MARGIN + 7 * _PITCH + WIDTH, 21), f"last move  {last_move}", GOLD, font(18), "rm")
    raised = raised_foundation(game, last_move)
    for index, pile in enumerate(game.foundations):
        picture = face(pile[-1], index == raised) if pile else empty_pile(SUITS[index // 2])
        table.paste(picture, (_MARGIN + index * _PITCH, _FOUNDATIONS_TOP), picture)
    for column in range(COLUMNS):
        x = _MARGIN + column * _PITCH
        label(x, _TABLEAU_TOP, f"t{column}", column)
        _draw_pile(table, game.tableau[column], x, _TABLEAU_TOP, added.get(column, 0))

    label(_SIDE, _FOUNDATIONS_TOP, f"stock {game.stock_size}", "stock")
    stock = back() if game.stock_size else empty_pile()
    table.paste(stock, (_SIDE, _FOUNDATIONS_TOP), stock)
    if game.rules.reserve != "never":
        label(_SIDE, _TABLEAU_TOP, "reserve", "reserve")
        _draw_pile(table, game.reserve, _SIDE, _TABLEAU_TOP, added.get("reserve", 0))
    return table


def reduce_colours(picture: Image.Image) -> Image.Image:
    """The picture in one fixed palette, so that a GIF stores only what changes between frames."""
    return picture.quantize(palette=_palette(), dither=Image.Dither.NONE)


@cache
def _palette() -> Image.Image:
    return draw_picture(BaseGame(deal=0), Move.parse("deal")).quantize(48, Image.Quantize.FASTOCTREE)


def _draw_pile(table: Image.Image, pile: Pile, x: int, y: int, marked_cards: int) -> None:
    """Draw a pile fanned downwards. In a long pile, the top card is cropped and then the spacing shrinks."""
    if not pile:
        table.paste(empty_pile(), (x, y), empty_pile())
        return
    room = SIZE[1] - y - STRIP - 2
    spacing = min(STRIP, room / max(len(pile) - 1, 1))
    first_marked = len(pile) - marked_cards
    for index, card in enumerate(pile):
        picture = face(card, index >= first_marked)
        table.paste(picture, (x, y + round(index * spacing)), picture)
