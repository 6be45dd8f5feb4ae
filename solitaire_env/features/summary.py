"""What is computed once for a position, and then used for its own row and for the rows of all its moves.

Its quiet position is the result of playing forward moves in a fixed order until none is left. This is a
single line of play, which does not backtrack and does not deal from the stock.
"""

from typing import Any

import numpy as np

from ..engine.compiler import Records, dtype_of, inline, kernel, member
from ..engine.compiler.intrinsics import bytes_within, lowest_bit
from ..engine.legality import BUILD_KEYS, ready_cards
from ..engine.moves import DEAL, FOUNDATION, MAX_RUN, PILES, RESERVE, move_of
from ..engine.play import move_cards
from ..engine.position import Position, position_key
from ..engine.rules import CompiledRules
from .declarations import FeatureGroup, feature, group, record_of, scale_vector
from .measures import MEASURE_COUNT, ColumnCache, Context, Measures, describe_context, measure
from .obstacles import Obstacles, Runs, measure_obstacles
from .piles import PileFeatures, describe_pile
from .queries import column_top_keys, contains, longest_movable, top_run_targets
from .relatives import Relatives, find_relatives

LONGEST_LINE = 16


@kernel
def play_until_quiet(rules: CompiledRules, position: Position, last_pile: int) -> int:
    """Play at most `LONGEST_LINE` forward moves in `position`, and return their number.

    A move from `last_pile` is played only when no other pile has one.
    """
    for played in range(LONGEST_LINE):
        move = _next_move(rules, position, last_pile)
        if move == DEAL:
            return played
        move_cards(rules, position, move)
    return LONGEST_LINE


@inline
def _next_move(rules: CompiledRules, position: Position, last_pile: int) -> int:
    """The leftmost move of a whole run onto a card, or else to a foundation, or `DEAL` if none exists."""
    other_piles = ~(1 << last_pile)
    onto_card = _piles_with_move_onto_card(rules, position)
    if onto_card & other_piles:
        return _move_onto_card(position, lowest_bit(onto_card & other_piles))
    to_foundation = _piles_with_move_to_foundation(position)
    if to_foundation & other_piles:
        return move_of(lowest_bit(to_foundation & other_piles), FOUNDATION, 1)
    if onto_card:
        return _move_onto_card(position, last_pile)
    if to_foundation:
        return move_of(last_pile, FOUNDATION, 1)
    return DEAL


@inline
def _piles_with_move_onto_card(rules: CompiledRules, position: Position) -> int:
    """The set of piles whose whole top run could move onto a card, at once or one card at a time."""
    top_keys = column_top_keys(position, RESERVE)
    piles = 0
    for pile in range(PILES):
        parent_key = (position.top_keys[pile] + position.runs[pile]) & (BUILD_KEYS - 1)
        piles |= contains(top_keys, parent_key) << pile
    longest = min(longest_movable(rules, position), MAX_RUN)
    columns_with_longer_runs = bytes_within(position.runs, longest + 1, MAX_RUN)
    return piles & ~columns_with_longer_runs


@inline
def _piles_with_move_to_foundation(position: Position) -> int:
    """The set of piles whose top card is ready."""
    ready = ready_cards(position)
    piles = 0
    for pile in range(PILES):
        piles |= contains(ready, position.tops[pile]) << pile
    return piles


@inline
def _move_onto_card(position: Position, source: int) -> int:
    """The move of the whole top run of `source` onto the leftmost column that accepts it."""
    return move_of(source, lowest_bit(top_run_targets(position, source)), position.runs[source])


MAX_CHANGE = 6
"""The difference between the values of a feature in two positions is clipped to ± this, before scaling."""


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


_QUIET_SCALES = scale_vector(QuietFeatures)


class Summary:
    measures: Measures = member(record_of(Measures))  # These are not scaled.
    context: Context = member(record_of(Context))
    piles: Records = member(record_of(PileFeatures), PILES)
    relatives: Relatives = member(dtype_of(Relatives))
    # Only the extended features use the fields below.
    quiet: QuietFeatures = member(record_of(QuietFeatures))
    unscaled_quiet: QuietFeatures = member(record_of(QuietFeatures))  # Its measures are not differences.
    quiet_key: np.uint64 = member(np.uint64)
    runs: Runs = member(dtype_of(Runs))  # This is a scratch buffer.


@inline
def clip_change(change: Any) -> Any:
    return min(max(change, np.float32(-MAX_CHANGE)), np.float32(MAX_CHANGE))


@kernel
def fill_summary(
    rules: CompiledRules,
    position: Position,
    extended: bool,
    cache: ColumnCache,
    scratch: Records,
    summary: Summary,
) -> None:
    """Fill `summary`. `scratch` is a buffer for one position."""
    measure(rules, position, cache, summary.measures.values)
    describe_context(position, summary.measures, summary.context)
    for pile in range(PILES):
        describe_pile(rules, position, pile, summary.piles[pile])
    find_relatives(rules, position, summary.relatives)
    if not extended:
        return

    scratch[0] = position
    quiet_position = scratch[0]
    unscaled = summary.unscaled_quiet
    no_pile = int(np.int64(FOUNDATION))  # For a plain constant, Numba would compile the kernel once more.
    unscaled.moves_played = play_until_quiet(rules, quiet_position, no_pile)
    summary.quiet_key = position_key(quiet_position, False)
    measure(rules, quiet_position, cache, unscaled.measures.values)
    measure_obstacles(rules, quiet_position, summary.relatives.unseen, summary.runs, unscaled.obstacles)
    for index in range(len(_QUIET_SCALES)):
        value = unscaled.values[index]
        if index < MEASURE_COUNT:
            value = clip_change(value - summary.measures.values[index])
        summary.quiet.values[index] = value / _QUIET_SCALES[index]
