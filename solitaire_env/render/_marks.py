"""Which cards the last move brought to where they are, for both kinds of drawing to mark."""

from ..engine._cards import SUITS
from ..engine._game import Game
from ..engine._moves import COLUMNS, Move, Place


def landed(move: Move | None) -> dict[Place, int]:
    """How many cards `move` put on top of each place."""
    if move is None:
        return {}
    if move.source == "stock":
        return dict.fromkeys(range(COLUMNS), 1)
    return {move.target: move.count}


def foundation_slots(game: Game) -> list[tuple[str, int]]:
    """Each foundation's suit and number of cards."""
    return [(SUITS[index // 2], len(pile)) for index, pile in enumerate(game.foundations)]
