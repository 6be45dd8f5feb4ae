"""Gymnasium environments for two-pack solitaire. Importing this package registers them.

The names in `__all__` are the public interface; every module below is private.
"""

from .engine._cards import Card
from .engine._deals import TEST_DEALS, VALIDATION_DEALS
from .engine._game import Game
from .engine._moves import IllegalMoveError, Move
from .engine._rules import VARIANTS, Rules
from .envs._board import Board, game_from_board, split_board
from .envs._masks import sample_actions
from .envs._options import EnvOptions
from .envs._registry import register_envs as _register_envs
from .envs._single import SolitaireEnv
from .envs._vector import SolitaireVectorEnv
from .envs._wrappers import MaskInObservation
from .render._screen import png as _png

__all__ = [
    "TEST_DEALS",
    "VALIDATION_DEALS",
    "VARIANTS",
    "Board",
    "Card",
    "EnvOptions",
    "Game",
    "IllegalMoveError",
    "MaskInObservation",
    "Move",
    "Rules",
    "SolitaireEnv",
    "SolitaireVectorEnv",
    "game_from_board",
    "sample_actions",
    "split_board",
]
__version__ = "1.0.0"

_register_envs()
Game._draw_png = _png
