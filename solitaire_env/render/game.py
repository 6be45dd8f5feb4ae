"""`Game`: the engine's game, which also displays itself in Jupyter."""

from ..engine.game import BaseGame
from .screen import png


class Game(BaseGame):
    """One game of solitaire, played with `Move` objects and without an environment.

    `str(game)` writes the position as text, which `Game.parse` reads. Jupyter displays a game as a picture.
    Two games are equal if their rules, positions and stocks are equal.

    Args:
        rules: A name in `VARIANTS`, or a `Rules`.
        deal: A deal number from 0 to 2^63 − 1.
        deck: Instead of `deal`, all the cards in dealing order, as a sequence or as one string. A board in
            PySolFC's text format is also accepted.
    """

    def _repr_png_(self) -> bytes:
        return png(self)
