"""The observations: one file each, found by name."""

from .board import BOARD
from .menu import MENU
from .onehot import ONEHOT

OBSERVATIONS = {"board": BOARD, "onehot": ONEHOT, "menu": MENU}
