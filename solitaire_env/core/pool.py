"""The pool of deal numbers that `reset` draws from: a range, which may be very large, or a list."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..engine.checks import InputError, check_integer
from ..engine.compiler import inline
from ..engine.deals import LAST_DEAL, check_deal, check_deals
from ..engine.random import GAMMA, mix
from .episode import Episode

Pool: TypeAlias = NDArray[np.int64]
"""A range is stored as [first deal number, step, last index], a list as [0, 0, last index, *deal numbers]."""

_HEADER_SIZE = 3

RANGE_KEYS = ("start", "stop", "step")
"""JSON has no ranges, so an env's spec stores one as a mapping with these keys."""


def compile_pool(deals: Any) -> Pool:
    if isinstance(deals, Mapping) and set(deals) == set(RANGE_KEYS):
        deals = range(*(check_integer(f"the {key} of deals", deals[key], -LAST_DEAL) for key in RANGE_KEYS))
    if not isinstance(deals, range):
        deals = check_deals(deals)
    if not len(deals[:1]):
        raise InputError("deals is empty, so a reset would have nothing to draw")
    if not isinstance(deals, range):
        return np.concatenate([(0, 0, len(deals) - 1), deals])
    first, last = check_deal(deals[0]), check_deal(deals[-1])
    return np.array([first, deals.step if first != last else 1, (last - first) // deals.step])


@inline
def draw_deal(pool: Pool, episode: Episode) -> int:
    """Draw the next deal number, with the generator of this episode's slot."""
    episode.deal_rng += GAMMA
    index = np.int64(mix(episode.deal_rng) % (np.uint64(pool[2]) + np.uint64(1)))
    return int(pool[0] + pool[1] * index if pool[1] else pool[_HEADER_SIZE + index])
