"""`Game`: the engine's game, which also displays itself in Jupyter."""

from ..engine.game import BaseGame
from .screen import png


class Game(BaseGame):
    """A game in progress.

    Args:
        rules: A variant's name, or a `Rules`.
        deal: A deal number from 0 to 2^63 − 1.
        deck: In place of `deal`, all the cards in dealing order.
    """

    def _repr_png_(self) -> bytes:
        return png(self)
