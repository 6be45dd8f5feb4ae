"""The cards that the last move moved. Both the text and the picture highlight them."""

from ..engine.cards import encode_card
from ..engine.game import BaseGame, game_arrays
from ..engine.moves import COLUMNS, Move, Place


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
