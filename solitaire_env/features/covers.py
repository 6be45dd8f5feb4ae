"""How deep the runs and the cards of a position lie, and where each run could go.

The cover of a run is the number of runs that lie above it. A card has the cover of its run. A home of a run
is a parent of its leading card that lies in another column and has no card built on it.
"""

import numpy as np
from numpy.typing import NDArray

from ..engine.compiler import dtype_of, inline, member
from ..engine.compiler.intrinsics import fill_bytes, lowest_bit, unsigned
from ..engine.legality import BUILD_KEYS
from ..engine.moves import COLUMNS, PILES
from ..engine.position import Small
from .declarations import clear
from .queries import contains
from .runs import NO_RUN, RUN_NUMBERS, Runs, TopRuns, run_beneath

MAX_COVER = 7
"""A larger cover of a card or of a home is recorded as this one."""
ABSENT = MAX_COVER + 1
"""The cover of a card or of a home that is in no pile."""

_ALL_COLUMNS = (1 << COLUMNS) - 1
_FIRST_COLUMN_AT_EVERY_COVER = 0x0101010101010101


class Covers:
    """A run of the scanned position is buried if it lies beneath a top run of this position."""

    free_cards: NDArray[np.int64] = member(np.int64, BUILD_KEYS)
    """For each build key, where its cards have no card built on them: bit 8 × cover + column is set."""
    on_top: int = member(np.int64)
    """The set of cards that are in a top run."""
    twice_on_top: int = member(np.int64)
    of_runs: Small = member(np.int8, RUN_NUMBERS)
    """The cover of each run, or `ABSENT` if it is not buried."""


COVERS = dtype_of(Covers)


@inline
def find_covers(runs: Runs, tops: TopRuns, covers: Covers) -> None:
    clear(covers.free_cards)
    fill_bytes(covers.of_runs, ABSENT)
    on_top = twice_on_top = 0
    for pile in range(PILES):
        twice_on_top |= on_top & tops.cards[pile]
        on_top |= tops.cards[pile]
        column = (1 << pile) & _ALL_COLUMNS  # The reserve holds no home.
        covers.free_cards[unsigned(tops.top_keys[pile] & (BUILD_KEYS - 1))] |= column
        run = tops.beneath[pile]
        cover = 0
        while run != NO_RUN:
            cover = min(cover + 1, MAX_COVER)
            covers.of_runs[unsigned(run)] = cover
            covers.free_cards[unsigned(runs.top_keys[unsigned(run)])] |= column << COLUMNS * cover
            run = run_beneath(runs, run)
    covers.on_top = on_top
    covers.twice_on_top = twice_on_top


@inline
def home_cover(covers: Covers, key: int, pile: int) -> int:
    """The smallest cover of a home for a run of `pile` whose parents have this key, or `ABSENT`."""
    own_column = (_FIRST_COLUMN_AT_EVERY_COVER << pile) * (pile < COLUMNS)
    homes = covers.free_cards[unsigned(key)] & ~own_column
    return lowest_bit(homes) // COLUMNS  # The lowest bit of an empty set is 64.


@inline
def card_covers(runs: Runs, covers: Covers, card: int) -> tuple[int, int]:
    """The covers of the two copies of a card, the smaller one first."""
    first = covers.of_runs[unsigned(runs.holders[unsigned(card), 0])]
    second = covers.of_runs[unsigned(runs.holders[unsigned(card), 1])]
    near, far = min(first, second), max(first, second)
    # So far a copy in a top run counts as `ABSENT`. Its cover is set to 0 by a product, to avoid a branch.
    is_on_top = contains(covers.on_top, card)
    far = near if is_on_top else far
    return near * (not is_on_top), far * (not contains(covers.twice_on_top, card))
