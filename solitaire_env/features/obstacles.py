"""Measures of how the columns hold each other up.

A run's cover is the number of runs on top of it. Its home is a parent in another column, with no child yet.
"""

import numpy as np
from numpy.typing import NDArray

from ..engine.cards import KING, MAX_CARDS, PACK_SIZE, SUITS, card_of
from ..engine.compiled_rules import CompiledRules
from ..engine.compiler import inline, kernel, member
from ..engine.compiler.intrinsics import lowest_bit, unsigned
from ..engine.legality import BUILD_KEYS, build_key, ready_cards
from ..engine.moves import COLUMNS, PILES
from ..engine.position import Position, Small
from .measures import Floats, nearness

OBSTACLES = (
    "homeless_breaks",  # breaks with no home on the table
    "king_breaks",  # breaks that only an empty column would take
    "home_nearness",  # 1 / (1 + its cover + its home's cover) for each break
    "homes_one_deep",  # top runs whose home has a cover of one
    "moves_one_deep",  # runs with a cover of one that could then move onto a card, or start to go up
    "clearability",  # 1 / (1 + its runs whose home is not on top) for each column
    "best_clearability",  # and the most of that for a column that is not empty
    "foundation_reach",  # 1 / (1 + the covers on the way) for the next three cards of each foundation
    "unseen_children",  # cards in the stock that would be built on a column's top card, over 4
    "unseen_parents",  # cards in the stock that a top run could go on, over 4
    "crowding",  # the squares of the columns' counts of runs, over 16
)
OBSTACLE_COUNT = len(OBSTACLES)

_HIDDEN = 7  # the cover of what lies deeper than this, or is not on the table
_EVERY_COVER = 0x0001010101010101  # column 0 in a set of homes
_REACH = 3


class Runs:
    """Room to list a position's runs in."""

    homes: NDArray[np.int64] = member(np.int64, BUILD_KEYS)  # by key: a byte a cover, a bit a column
    covers: Small = member(np.int8, PACK_SIZE + 1, 2)  # of each card's two copies, the lesser first
    leads: Small = member(np.int8, MAX_CARDS + 1)  # the build key that leads each run, pile by pile
    ends: Small = member(np.int8, PILES)  # where each pile's runs end in `leads`


@inline
def _list_runs(rules: CompiledRules, position: Position, runs: Runs) -> int:
    """Fill `runs`, and return how many second runs have a top card that a foundation would take."""
    runs.homes.fill(0)
    runs.covers.fill(_HIDDEN)
    count, ready, second_up = 0, ready_cards(position), 0
    for pile in range(PILES):
        above, first, end = -2, count, position.starts[pile + 1]
        for depth in range(end - position.starts[pile]):
            card = position.cards[unsigned(end - 1 - depth)]
            key = build_key(rules, card)
            tops_run = key != above + 1
            count, above = count + tops_run, key
            cover = min(count - first - 1, _HIDDEN)
            runs.leads[unsigned(count - 1)] = key
            runs.homes[unsigned(key)] |= (tops_run & (pile < COLUMNS)) << COLUMNS * cover + (pile & 7)
            covers = runs.covers[unsigned(card)]
            covers[0], covers[1] = min(covers[0], cover), max(covers[0], cover)
            second_up += tops_run & (cover == 1) & (ready >> card & 1)
        runs.ends[pile] = count
    return second_up


@inline
def _foundation_reach(position: Position, runs: Runs) -> float:
    reach = 0.0
    for suit in range(len(SUITS)):
        for foundation in range(2):
            top, on_the_way = position.foundations[suit, foundation], 0
            for wanted in range(top + 1, min(top + _REACH, KING) + 1):
                second = foundation & (wanted > position.foundations[suit, 0])
                on_the_way += runs.covers[unsigned(card_of(wanted, suit)), unsigned(second)]
                reach += nearness(on_the_way)
    return reach


@kernel
def measure_obstacles(
    rules: CompiledRules, position: Position, unseen: Small, runs: Runs, out: Floats
) -> None:
    """Write the `OBSTACLES` of a position. `unseen` counts the stock's cards by build key."""
    moves_one_deep = _list_runs(rules, position, runs)
    homeless = kings = homes_one_deep = children = parents = crowding = first = 0
    home_nearness = clearability = best = 0.0
    for pile in range(PILES):
        count, stuck = runs.ends[pile] - first, 0
        own = _EVERY_COVER << pile if pile < COLUMNS else 0
        for cover in range(count):
            key = runs.leads[unsigned(first + cover)]
            home = lowest_bit(runs.homes[unsigned(key + 1)] & ~own | 1 << COLUMNS * _HIDDEN) >> 3
            is_break = (cover < count - 1) | (pile == COLUMNS)
            is_king = key % (BUILD_KEYS // 2) == rules.ranks
            homeless += is_break & (home == _HIDDEN) & (not is_king)
            kings += is_break & is_king
            home_nearness += (is_break & (home < _HIDDEN)) * nearness(cover + home)
            homes_one_deep += (cover == 0) & (home == 1)
            moves_one_deep += (cover == 1) & (home == 0)
            stuck += home > 0
        if count:
            children += unseen[unsigned(position.top_keys[pile] - 1)] * (pile < COLUMNS)
            parents += unseen[unsigned(runs.leads[unsigned(first)] + 1)]
        if pile < COLUMNS:
            clearability += nearness(stuck)
            best = max(best, (count > 0) * nearness(stuck))
        crowding, first = crowding + count * count, first + count
    out[0], out[1], out[2], out[3], out[4] = homeless, kings, home_nearness, homes_one_deep, moves_one_deep
    out[5], out[6], out[7] = clearability, best, _foundation_reach(position, runs)
    out[8], out[9], out[10] = children / 4, parents / 4, crowding / 16
