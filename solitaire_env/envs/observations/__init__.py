"""The observations: one file each, found by name."""

from .board import BOARD
from .onehot import ONEHOT

OBSERVATIONS = {"board": BOARD, "onehot": ONEHOT}
