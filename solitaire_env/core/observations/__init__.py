"""The types of observation, each in its own module, and a table of them by name."""

from .board import BOARD
from .features import FEATURES
from .menu import MENU
from .onehot import ONEHOT

OBSERVATIONS = {"board": BOARD, "onehot": ONEHOT, "menu": MENU, "features": FEATURES}
