"""Which cards the last move moved. The text and the picture both highlight them."""

from ..engine.cards import encode_card
from ..engine.game import BaseGame, game_arrays
from ..engine.moves import COLUMNS, Move, Place


def cards_added(move: Move | None) -> dict[Place, int]:
    """How many cards `move` put on top of each place."""
    if move is None:
        return {}
    if move.source == "stock":
        return dict.fromkeys(range(COLUMNS), 1)
    return {move.target: move.count}


def raised_foundation(game: BaseGame, move: Move | None) -> int | None:
    """Which of the eight foundations `move` added to, if any."""
    if move is None or move.target != "foundation":
        return None
    positions, _ = game_arrays(game)
    last_card_up = positions["last_up"][0]
    for index, pile in enumerate(game.foundations):
        if pile and encode_card(pile[-1]) == last_card_up:
            return index
    return None
