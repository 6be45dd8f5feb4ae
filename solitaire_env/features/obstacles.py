"""The runs of a position, and the obstacles: features of how the runs block each other.

The cover of a run is the number of runs that lie above it. A card has the cover of its run. A home of a run
is a parent of its leading card that lies in another column and has no card built on it. The obstacles are
computed for most candidate moves, so the loops add booleans in place of branching.
"""

import numpy as np
from numpy.typing import NDArray

from ..engine.cards import KING, MAX_CARDS, PACK_SIZE, SUITS, card_of
from ..engine.compiler import inline, kernel, member
from ..engine.compiler.intrinsics import lowest_bit, unsigned
from ..engine.legality import BUILD_KEYS, NO_KEY, ready_cards
from ..engine.moves import COLUMNS, PILES, RESERVE
from ..engine.position import Position, Small, card_at
from ..engine.rules import CompiledRules
from .declarations import FeatureGroup, clear, feature
from .queries import contains, key_of, nearness, nearness_if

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


_REACH = 3  # The number of cards of each foundation that `foundation_reach` looks ahead.


class Obstacles(FeatureGroup):
    """`measure_obstacles` writes these unscaled. A run in the reserve counts as a break."""

    homeless_breaks: float = feature(
        "The number of breaks that no King leads and that have no home with a cover below 7.", scale=8
    )
    king_breaks: float = feature("The number of breaks that a King leads.", scale=4)
    home_nearness: float = feature(
        "The sum of 1 / (1 + its cover + its nearest home's cover) over the breaks that have a home with a "
        "cover below 7.",
        scale=3,
    )
    homes_one_deep: float = feature("The number of top runs whose nearest home has a cover of 1.", scale=3)
    moves_one_deep: float = feature(
        "Among the runs with a cover of 1, the number whose home is a top card, plus the number whose top "
        "card is ready.",
        scale=3,
    )
    clearability: float = feature(
        "The sum over the columns of 1 / (1 + the number of its runs whose home is not a top card).", scale=4
    )
    best_clearability: float = feature("The largest term of that sum among the columns that are not empty.")
    foundation_reach: float = feature(
        "The sum, over the next three cards of each foundation, of 1 / (1 + the covers of that card and of "
        "the cards that must go up before it). A cover counts as at most 7, and as 7 in the stock.",
        scale=8,
    )
    unseen_children: float = feature(
        "The sum over the top cards of the columns of (their children in the stock) / 4.", scale=3
    )
    unseen_parents: float = feature("The sum over the top runs of (their parents in the stock) / 4.", scale=3)
    crowding: float = feature("The sum over the piles of (the number of runs)² / 16.", scale=8)


@kernel
def measure_obstacles(
    rules: CompiledRules, position: Position, unseen: Small, runs: Runs, out: Obstacles
) -> None:
    """Write the unscaled `Obstacles` of a position.

    `unseen` counts the cards in the stock by build key, and `runs` is a scratch buffer.
    """
    scan_runs(rules, position, runs)
    _measure_homes(rules, position, runs, out)
    _measure_piles(position, unseen, runs, out)
    out.foundation_reach = _foundation_reach(position, runs)


@inline
def _measure_homes(rules: CompiledRules, position: Position, runs: Runs, out: Obstacles) -> None:
    """Write the obstacles that depend on the home of each run."""
    ready = ready_cards(position)
    homeless_breaks = king_breaks = homes_one_deep = moves_one_deep = 0
    home_nearness = clearability = best_clearability = 0.0
    for pile in range(PILES):
        count = run_count(runs, pile)
        breaks = count if pile == RESERVE else count - 1
        blocked_runs = 0
        for cover in range(count):
            run = runs.starts[pile] + cover
            home = home_cover(runs, pile, run)
            is_break = cover < breaks
            has_home = home < MAX_COVER
            is_king = _rank_of_key(runs.leader_keys[unsigned(run)]) == rules.ranks

            homeless_breaks += is_break & (not has_home) & (not is_king)
            king_breaks += is_break & is_king
            home_nearness += nearness_if(is_break & has_home, cover + home)
            homes_one_deep += (cover == 0) & (home == 1)
            moves_one_deep += (cover == 1) & (home == 0)
            blocked_runs += home > 0
        card_under_top_run = card_at(position, pile, position.runs[pile])
        moves_one_deep += contains(ready, card_under_top_run)
        if pile < COLUMNS:
            clearability += nearness(blocked_runs)
            best_clearability = max(best_clearability, nearness_if(count > 0, blocked_runs))
    out.homeless_breaks = homeless_breaks
    out.king_breaks = king_breaks
    out.home_nearness = home_nearness
    out.homes_one_deep = homes_one_deep
    out.moves_one_deep = moves_one_deep
    out.clearability = clearability
    out.best_clearability = best_clearability


@inline
def _rank_of_key(key: int) -> int:
    return key & (BUILD_KEYS // 2 - 1)


@inline
def _measure_piles(position: Position, unseen: Small, runs: Runs, out: Obstacles) -> None:
    """Write the obstacles that depend only on the top and the size of each pile."""
    unseen_children = unseen_parents = crowding = 0
    for pile in range(PILES):
        count = run_count(runs, pile)
        crowding += count * count
        if count > 0:
            top_key = position.top_keys[pile]
            unseen_parents += unseen[unsigned(top_key + position.runs[pile])]
            if pile < COLUMNS:
                unseen_children += unseen[unsigned(top_key - 1)]
    out.unseen_children = unseen_children / 4
    out.unseen_parents = unseen_parents / 4
    out.crowding = crowding / 16


@inline
def _foundation_reach(position: Position, runs: Runs) -> float:
    reach = 0.0
    for suit in range(len(SUITS)):
        higher_top = position.foundations[suit, 0]
        for foundation in range(2):
            top = position.foundations[suit, foundation]
            covers = 0
            for step in range(1, _REACH + 1):
                wanted = min(top + step, KING)
                # If both foundations need the card, the higher foundation gets the nearer copy.
                copy = (foundation == 1) & (wanted > higher_top)
                covers += min(runs.card_covers[unsigned(card_of(wanted, suit)), unsigned(copy)], MAX_COVER)
                reach += nearness_if(top + step <= KING, covers)
    return reach
