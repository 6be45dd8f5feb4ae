"""One scan that finds all the runs of a position, for the obstacles and the sparse facts.

The cover of a run is the number of runs that lie above it. A card has the cover of its run. A home of a run
is a parent of its leading card that lies in another column and has no card built on it.
"""

import numpy as np
from numpy.typing import NDArray

from ..engine.cards import MAX_CARDS, PACK_SIZE
from ..engine.compiled_rules import CompiledRules
from ..engine.compiler import inline, member
from ..engine.compiler.intrinsics import lowest_bit, unsigned
from ..engine.legality import BUILD_KEYS, NO_KEY
from ..engine.moves import COLUMNS, PILES
from ..engine.position import Position, Small
from .declarations import clear
from .queries import key_of

MAX_COVER = 7
"""A larger cover of a card or of a home is recorded as this one."""
ABSENT = MAX_COVER + 1
"""The cover of a card or of a home that is in no pile."""

_FIRST_COLUMN_AT_EVERY_COVER = 0x0101010101010101


class Runs:
    """The runs of a position, numbered pile by pile, and from the top down within a pile."""

    starts: Small = member(np.int8, PILES + 1)
    """The runs of pile p have the numbers from `starts[p]` up to `starts[p + 1]`."""
    leader_indices: Small = member(np.int8, MAX_CARDS)
    """For each run, the index of its leading card in `position.cards`."""
    leader_keys: Small = member(np.int8, MAX_CARDS)
    """For each run, the build key of its leading card."""
    card_covers: Small = member(np.int8, PACK_SIZE + 1, 2)
    """For each card, the covers of its two copies, the smaller one first."""
    free_cards: NDArray[np.int64] = member(np.int64, BUILD_KEYS)
    """For each build key, where its cards have no card built on them: bit 8 × cover + column is set."""


@inline
def scan_runs(rules: CompiledRules, position: Position, runs: Runs) -> None:
    """Fill `runs`. Each card of a run overwrites the run's leader, so the loop needs no branch."""
    clear(runs.free_cards)
    for card in range(PACK_SIZE + 1):
        runs.card_covers[card, 0] = runs.card_covers[card, 1] = ABSENT
    runs.starts[0] = 0
    run = -1
    for pile in range(PILES):
        top_run = run + 1
        top_index = position.starts[pile + 1] - 1
        key_above = NO_KEY
        for index in range(top_index, position.starts[pile] - 1, -1):
            card = position.cards[unsigned(index)]
            key = key_of(rules, card)
            is_free = key != key_above + 1
            run += is_free
            cover = min(run - top_run, MAX_COVER)

            runs.leader_indices[unsigned(run)] = index
            runs.leader_keys[unsigned(run)] = key
            place = COLUMNS * cover + pile % COLUMNS
            runs.free_cards[unsigned(key)] |= (is_free & (pile < COLUMNS)) << place
            other_cover = runs.card_covers[unsigned(card), 0]
            runs.card_covers[unsigned(card), 0] = min(cover, other_cover)
            runs.card_covers[unsigned(card), 1] = max(cover, other_cover)
            key_above = key
        runs.starts[pile + 1] = run + 1


@inline
def run_count(runs: Runs, pile: int) -> int:
    return int(runs.starts[unsigned(pile + 1)] - runs.starts[unsigned(pile)])


@inline
def home_cover(runs: Runs, pile: int, run: int) -> int:
    """The smallest cover among the homes of a run of `pile`, or `ABSENT` if the run has no home."""
    own_column = _FIRST_COLUMN_AT_EVERY_COVER << pile if pile < COLUMNS else 0
    homes = runs.free_cards[unsigned(runs.leader_keys[unsigned(run)] + 1)] & ~own_column
    return lowest_bit(homes) // COLUMNS  # The lowest bit of an empty set is 64.
