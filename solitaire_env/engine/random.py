"""The SplitMix64 random number generator. Unlike that of NumPy's generators, its output will never change."""

import numpy as np

from .compiler import inline

GAMMA = np.uint64(0x9E3779B97F4A7C15)
"""The increment that is added to the state before each draw. The random number is `mix(state)`."""


@inline
def mix(bits: np.uint64) -> np.uint64:
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


@inline
def below(state: np.uint64, limit: int) -> int:
    """The random number for `state`, reduced to the range from 0 to `limit` − 1."""
    return int(np.int64(mix(state) % np.uint64(limit)))


def state_from(seed: int) -> np.uint64:
    return np.uint64(seed % 2**64)
