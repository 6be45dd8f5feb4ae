"""The obstacles: features of how the runs of a position block each other. `covers` defines cover and home.

They are computed for most candidate moves, so the loops add booleans in place of branching.
"""

import numpy as np

from ..engine.cards import KING, MAX_CARDS, SUITS, card_of
from ..engine.compiler import inline, kernel
from ..engine.compiler.intrinsics import local_record, unsigned
from ..engine.legality import BUILD_KEYS
from ..engine.moves import COLUMNS, PILES, RESERVE
from ..engine.position import Small
from ..engine.rules import CompiledRules
from .covers import ABSENT, COVERS, MAX_COVER, Covers, card_covers, find_covers, home_cover
from .declarations import FeatureGroup, feature
from .queries import contains, nearness, nearness_if
from .runs import NO_RUN, Runs, TopRuns, run_beneath, run_count, top_card

_HOME_NEARNESS = np.zeros((MAX_CARDS, ABSENT + 1))
"""A break's term of `home_nearness`, for each cover of the break and of its home."""
_HOME_NEARNESS[:, :MAX_COVER] = np.float32(1 / (1 + np.add.outer(range(MAX_CARDS), range(MAX_COVER))))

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
def measure_obstacles(rules: CompiledRules, runs: Runs, tops: TopRuns, unseen: Small, out: Obstacles) -> None:
    """Write the unscaled `Obstacles` of a position. `unseen` counts the cards in the stock by build key."""
    covers = local_record(COVERS)
    find_covers(runs, tops, covers)
    _measure_homes(rules, runs, tops, covers, out)
    _measure_piles(runs, tops, unseen, out)
    out.foundation_reach = _foundation_reach(runs, tops, covers)


@inline
def _measure_homes(rules: CompiledRules, runs: Runs, tops: TopRuns, covers: Covers, out: Obstacles) -> None:
    """Write the obstacles that depend on the home of each run."""
    breaks_without_home = king_breaks = homes_one_deep = moves_one_deep = 0
    home_nearness = clearability = best_clearability = 0.0
    for pile in range(PILES):
        if tops.cards[pile] == 0:
            clearability += pile < COLUMNS
            continue
        run = tops.beneath[pile]
        key = tops.top_keys[pile] + tops.runs[pile]
        home = home_cover(covers, key, pile)
        homes_one_deep += home == 1
        moves_one_deep += contains(tops.ready, top_card(runs.cards[unsigned(run)]))
        moves_one_deep += (run != NO_RUN) & (home_cover(covers, runs.parent_keys[unsigned(run)], pile) == 0)
        blocked_runs = int(home > 0)
        cover = 0
        while run != NO_RUN or (pile == RESERVE and cover == 0):  # The run with this cover is a break.
            breaks_without_home += home >= MAX_COVER
            king_breaks += _rank_of_key(key - 1) == rules.ranks
            home_nearness += _HOME_NEARNESS[unsigned(cover), unsigned(home)]
            key = runs.parent_keys[unsigned(run)]
            home = home_cover(covers, key, pile)
            blocked_runs += home > 0
            run = run_beneath(runs, run)
            cover += 1
        if pile < COLUMNS:
            clearability += nearness(blocked_runs)
            best_clearability = max(best_clearability, nearness(blocked_runs))
    out.homeless_breaks = breaks_without_home - king_breaks  # A King has no home.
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
def _measure_piles(runs: Runs, tops: TopRuns, unseen: Small, out: Obstacles) -> None:
    """Write the obstacles that depend only on the top and the size of each pile."""
    unseen_children = unseen_parents = crowding = 0
    for pile in range(PILES):
        count = run_count(runs, tops, pile)
        crowding += count * count
        if count > 0:
            top_key = tops.top_keys[pile]
            unseen_parents += unseen[unsigned(top_key + tops.runs[pile])]
            if pile < COLUMNS:
                unseen_children += unseen[unsigned(top_key - 1)]
    out.unseen_children = unseen_children / 4
    out.unseen_parents = unseen_parents / 4
    out.crowding = crowding / 16


@inline
def _foundation_reach(runs: Runs, tops: TopRuns, covers: Covers) -> float:
    reach = 0.0
    for suit in range(len(SUITS)):
        higher_top = tops.foundations[suit, 0]
        for foundation in range(2):
            top = tops.foundations[suit, foundation]
            total_cover = 0
            for step in range(1, _REACH + 1):
                wanted = min(top + step, KING)
                near, far = card_covers(runs, covers, card_of(wanted, suit))
                # If both foundations need the card, the higher foundation gets the nearer copy.
                gets_far_copy = (foundation == 1) & (wanted > higher_top)
                total_cover += min(far if gets_far_copy else near, MAX_COVER)
                reach += nearness_if(top + step <= KING, total_cover)
    return reach
