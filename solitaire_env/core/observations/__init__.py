"""The types of observation, by name. Each has a module that defines an `Observation`."""

from .board import BOARD
from .features import FEATURES
from .menu import MENU
from .onehot import ONEHOT

OBSERVATIONS = {"board": BOARD, "onehot": ONEHOT, "menu": MENU, "features": FEATURES}
