"""The Gymnasium spaces of a game."""

import numpy as np
from gymnasium.spaces import Box, Discrete

from .core.observations import OBSERVATIONS
from .core.options import EnvOptions, compile_setup
from .engine.rules import Rules


def spaces_for(rules: Rules, options: EnvOptions) -> tuple[Box, Discrete[np.int64]]:
    """The spaces of one game's observations and actions."""
    setup = compile_setup(rules, options).view(np.recarray)[0]
    lowest, highest = OBSERVATIONS[options.observation].bounds(setup)
    return Box(lowest, highest, dtype=highest.dtype.type), Discrete(int(setup.action_count))
