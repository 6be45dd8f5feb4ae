"""The quiet position: the result of playing forward moves in a fixed order until none is left.

This is a single line of play, which does not backtrack and does not deal from the stock.
"""

from ..engine.compiler import Records, inline, kernel
from ..engine.compiler.intrinsics import bytes_within, lowest_bit, unsigned
from ..engine.moves import FOUNDATION, MAX_RUN
from ..engine.position import Small
from ..engine.rules import CompiledRules
from .declarations import FeatureGroup, feature, group
from .measures import MAX_CHANGE, Measures, measure_reached
from .obstacles import Obstacles, measure_obstacles
from .queries import longest_movable, piles_with_parent, piles_with_top_in, top_run_targets
from .runs import Runs, TopRuns, transfer

LONGEST_LINE = 16


@kernel
def play_until_quiet(rules: CompiledRules, runs: Runs, tops: TopRuns, last_pile: int) -> int:
    """Play at most `LONGEST_LINE` forward moves in `tops`, and return their number.

    The next move is the leftmost move of a whole run onto a card, or else the leftmost move to a foundation.
    A move from `last_pile` is played only when no other pile has one.
    """
    other_piles = ~(1 << last_pile)
    for played in range(LONGEST_LINE):
        onto_card = _piles_with_move_onto_card(rules, tops)
        to_foundation = piles_with_top_in(tops, tops.ready)
        if (onto_card | to_foundation) & other_piles:
            onto_card &= other_piles
            to_foundation &= other_piles

        if onto_card:
            source = lowest_bit(onto_card)
            target = lowest_bit(top_run_targets(tops, source))
            transfer(rules, runs, tops, source, target, tops.cards[unsigned(source)])
        elif to_foundation:
            source = lowest_bit(to_foundation)
            transfer(rules, runs, tops, source, FOUNDATION, 1 << tops.tops[unsigned(source)])
        else:
            return played
    return LONGEST_LINE


@inline
def _piles_with_move_onto_card(rules: CompiledRules, tops: TopRuns) -> int:
    """The set of piles whose whole top run could move onto a card, at once or one card at a time."""
    piles = piles_with_parent(tops)
    if rules.longest_move == MAX_RUN:
        return piles
    longest = min(longest_movable(rules, tops), MAX_RUN)
    columns_with_longer_runs = bytes_within(tops.runs, longest + 1, MAX_RUN)
    return int(piles & ~columns_with_longer_runs)


class QuietFeatures(FeatureGroup):
    """The features of a quiet position."""

    measures: Measures = group(
        Measures,
        f"Each measure of the quiet position minus that of the present position, clipped to ±{MAX_CHANGE}.",
        scale=4,
        prefix="",
    )
    obstacles: Obstacles = group(Obstacles, "The obstacles of the quiet position.", prefix="")
    moves_played: float = feature("The number of forward moves that lead to the quiet position.", scale=8)


@inline
def measure_quiet(
    rules: CompiledRules, runs: Runs, stacks: Records, tops: TopRuns, unseen: Small, out: QuietFeatures
) -> None:
    """Write the unscaled measures and obstacles of a position."""
    measure_reached(rules, runs, stacks, tops, out.measures.values)
    measure_obstacles(rules, runs, tops, unseen, out.obstacles)
