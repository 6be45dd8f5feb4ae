"""A run that is ready to train, and the callback that watches it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..storage.logs import Point
from .recipe import Recipe

Callback = Callable[[Point], object]


class Run(NamedTuple):
    """A run whose folder is ready."""

    folder: Path
    recipe: Recipe
    stop: Path
    """The run saves and stops when this file appears."""
    is_one_of_seeds: bool


def is_false(answer: Any) -> bool:
    """Whether a callback's answer stops its run. None, which most functions return, does not."""
    return answer is False or answer is np.False_
