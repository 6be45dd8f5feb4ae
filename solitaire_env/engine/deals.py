"""Numbered deals: the shuffled deck for each deal number.

The random number generator is SplitMix64. Unlike that of NumPy's generators, its output will never change.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .cards import ACE, SUITS, card_of
from .checks import check_integer, check_integers
from .compiler import inline, kernel
from .compiler.intrinsics import unsigned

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


Cards: TypeAlias = NDArray[np.int8]
"""Card codes."""

LAST_DEAL = 2**63 - 1
NO_DEAL = -1
TEST_DEALS = range(1_000_000)
"""The deal numbers for reporting results: 0 to 999,999. Do not train or tune on them."""
VALIDATION_DEALS = range(1_000_000, 2_000_000)
"""The deal numbers for tuning and model selection: 1,000,000 to 1,999,999."""
FIRST_TRAINING_DEAL = 2**32
TRAINING_DEALS = range(FIRST_TRAINING_DEAL, LAST_DEAL + 1)
"""The deal numbers that `reset` draws from by default: 2^32 to 2^63 − 1."""


@kernel
def shuffle(cards: Cards, state: np.uint64) -> None:
    """Shuffle `cards` in place (Fisher–Yates), with `state` as the seed of the generator."""
    for last in range(len(cards) - 1, 0, -1):
        state += GAMMA
        other = unsigned(below(state, last + 1))
        cards[last], cards[other] = cards[other], cards[last]


@kernel
def fill_deck(deck: Cards, ranks: int, deal: int) -> None:
    """Write the deck of a numbered deal."""
    size = 0
    for suit in range(2 * len(SUITS)):  # two packs, one after the other
        for rank in range(ACE, ranks + 1):
            deck[size] = card_of(rank, suit % len(SUITS))
            size += 1
    shuffle(deck[:size], np.uint64(deal))


def check_deal(deal: object) -> int:
    return check_integer("a deal number", deal, 0, LAST_DEAL)


def check_deals(deals: object) -> NDArray[np.int64]:
    return check_integers("a deal number", deals, LAST_DEAL).view(np.int64)
