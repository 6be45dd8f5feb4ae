"""Gymnasium environments for two-pack solitaire. Importing this package registers them.

The names in `__all__` are the public interface; every submodule is private.
"""

from .board.masks import sample_actions
from .board.reading import Board, game_from_board, split_board
from .board.symmetry import permute
from .core.options import EnvOptions
from .engine.cards import Card
from .engine.deals import TEST_DEALS, TRAINING_DEALS, VALIDATION_DEALS
from .engine.moves import IllegalMoveError, Move
from .engine.rules import VARIANTS, Rules
from .envs.mask_wrappers import MaskInObservation, VectorMaskInObservation
from .envs.registry import register_envs as _register_envs
from .envs.single import SolitaireEnv
from .envs.text.interface import TextInterface
from .envs.text.reply import CutOffReply, parse_reply
from .envs.tianshou import TianshouVectorEnv
from .envs.vector import SolitaireVectorEnv
from .features.dense import split_features
from .features.inputs import move_features, position_features
from .features.menu import split_menu
from .features.tokens import ACTION_TABLE_NAMES, CARD_TOKEN_NAMES, action_table, action_tokens, card_tokens
from .planning.simulator import Simulator
from .planning.states import States
from .render.game import Game

__all__ = [
    "ACTION_TABLE_NAMES",
    "CARD_TOKEN_NAMES",
    "TEST_DEALS",
    "TRAINING_DEALS",
    "VALIDATION_DEALS",
    "VARIANTS",
    "Board",
    "Card",
    "CutOffReply",
    "EnvOptions",
    "Game",
    "IllegalMoveError",
    "MaskInObservation",
    "Move",
    "Rules",
    "Simulator",
    "SolitaireEnv",
    "SolitaireVectorEnv",
    "States",
    "TextInterface",
    "TianshouVectorEnv",
    "VectorMaskInObservation",
    "action_table",
    "action_tokens",
    "card_tokens",
    "game_from_board",
    "move_features",
    "parse_reply",
    "permute",
    "position_features",
    "sample_actions",
    "split_board",
    "split_features",
    "split_menu",
]
__version__ = "3.0.0"

_register_envs()
