"""The deal numbers that an env's resets draw from."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..engine.checks import InputError, check_integer
from ..engine.compiler import inline
from ..engine.deals import GAMMA, LAST_DEAL, check_deal, check_deals, mix
from .episode import Episode

DealPool: TypeAlias = NDArray[np.int64]
"""A range as [first, step, last index], or a list as [0, 0, last index, *numbers]."""
_FIRST, _STEP, _LAST_INDEX, _NUMBERS = range(4)

RANGE_KEYS = ("start", "stop", "step")
"""JSON has no ranges, so an env's spec stores one as a mapping with these keys."""
_EMPTY = "deals is empty, so a reset would have nothing to draw"


def compile_pool(deals: Any) -> DealPool:
    """Check the `deals` argument of an env: a range, which may be very large, or a list."""
    if isinstance(deals, Mapping) and set(deals) == set(RANGE_KEYS):
        deals = range(*(check_integer(f"the {key} of deals", deals[key], -LAST_DEAL) for key in RANGE_KEYS))
    if isinstance(deals, range):
        return _pool_of_range(deals)
    numbers = check_deals(deals)
    if len(numbers) == 0:
        raise InputError(_EMPTY)
    return np.concatenate([(0, 0, len(numbers) - 1), numbers])


def _pool_of_range(deals: range) -> DealPool:
    if not deals:
        raise InputError(_EMPTY)
    first, last = check_deal(deals[0]), check_deal(deals[-1])
    step = 1 if first == last else deals.step  # The step of a range with one deal may not fit in 64 bits.
    return np.array([first, step, (last - first) // step])


@inline
def draw_deal(pool: DealPool, episode: Episode) -> int:
    """Draw the next deal number, with the generator of this episode's slot."""
    episode.deal_rng += GAMMA
    size = np.uint64(pool[_LAST_INDEX]) + np.uint64(1)
    index = np.int64(mix(episode.deal_rng) % size)
    if pool[_STEP] == 0:
        return int(pool[_NUMBERS + index])
    return int(pool[_FIRST] + pool[_STEP] * index)
