"""Gymnasium environments for two-pack solitaire. Importing this package registers them.

The names in `__all__` are the public interface; every module below is private.
"""

from .engine.cards import Card
from .engine.deals import TEST_DEALS, VALIDATION_DEALS
from .engine.moves import IllegalMoveError, Move
from .engine.rules import VARIANTS, Rules
from .envs.options import EnvOptions
from .envs.registry import register_envs as _register_envs
from .envs.single import SolitaireEnv
from .envs.vector import SolitaireVectorEnv
from .envs.wrappers import MaskInObservation
from .features.board import Board, game_from_board, split_board
from .features.masks import sample_actions
from .render.game import Game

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
