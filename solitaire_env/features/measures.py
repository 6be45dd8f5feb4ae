"""The measures: a few numbers that describe a position, and the weighted score that is made of them.

A column is a stack of runs. A break is a run that lies on a card that it is not built on. The searches call
`measure` for every node, so its loops add booleans in place of branching.
"""

from typing import Any, TypeAlias

import numpy as np

from ..engine.cards import KING, PACK_SIZE, SUITS, rank
from ..engine.compiler import Records, dtype_of, inline, kernel, member
from ..engine.compiler.intrinsics import (
    bytes_within,
    clear_record,
    count_bits,
    local_record,
    unsigned,
)
from ..engine.legality import columns_for, empty_columns, ready_cards
from ..engine.moves import COLUMNS, PILES, RESERVE
from ..engine.position import PileTops, Position, Small, height
from ..engine.rules import CompiledRules
from .declarations import (
    FeatureGroup,
    Floats,
    feature,
    indices_of,
    names_of,
    record_of,
    scale_vector,
)
from .queries import (
    contains,
    key_of,
    lower_in_suit,
    nearness,
    nearness_if,
    piles_with_parent,
    piles_with_top_in,
)
from .runs import NO_RUN, Runs, TopRuns
from .stacks import STACK, Stack, stack_of, summed_nearness


class Measures(FeatureGroup):
    """`measure` writes these unscaled. A scale is a typical value, by which a network's input is divided."""

    cards_up: float = feature("The number of cards on the foundations.", scale=50)
    breaks: float = feature("The number of breaks in the columns.", scale=25)
    break_ranks: float = feature("The sum of rank / 13 over the cards that lead a break.", scale=12)
    breaks_over_lower: float = feature(
        "The number of breaks whose leading card lies above a card of lower rank.", scale=15
    )
    over_lower: float = feature("The number of cards that lie above a card of lower rank.", scale=30)
    over_own_suit: float = feature(
        "The number of cards that lie above a card of lower rank and of the same suit.", scale=15
    )
    burial: float = feature(
        "The sum, over the cards in the columns, of the breaks above the card × (14 − its rank) / 52.",
        scale=20,
    )
    ready_nearness: float = feature("The summed nearness of the ready cards in the columns.", scale=2)
    empty_columns: float = feature("The number of empty columns.", scale=2)
    shallowness: float = feature(
        "The sum of 1 / (number of runs) over the columns that are not empty.", scale=4
    )
    bottom_ranks: float = feature("The sum of rank / 13 over the bottom cards of the columns.", scale=6)
    top_runs: float = feature("The number of cards in the top runs.", scale=20)
    reserve: float = feature("Whether the reserve holds a card.")
    foundation_spread: float = feature(
        "The most cards that a suit has on the foundations, minus the fewest.", scale=8
    )
    moves_up: float = feature("The number of moves to a foundation.", scale=2)
    moves_forward: float = feature("The number of top runs that can move whole onto a card.", scale=3)
    moves_sideways: float = feature(
        "The number of top runs that can move onto a card, whole or in part.", scale=4
    )
    moves_emptying: float = feature(
        "The number of piles that one move to a foundation or onto a card would empty."
    )


MEASURES = names_of(Measures)
MEASURE_COUNT = len(MEASURES)
MEASURE_SCALES = scale_vector(Measures)
MEASURE = indices_of(Measures)
"""The index of each measure in an array of measures, as in `measures[MEASURE.breaks]`."""
CARDS_UP: int = MEASURE.cards_up
BREAKS: int = MEASURE.breaks

_COLUMN_MEASURE_COUNT = MEASURE.top_runs  # The measures before this one are cached for each column.
_MEASURES = record_of(Measures)
_HALF_HASH_BITS = np.uint64(32)


class _CachedColumn:
    """One column's part of the measures. Pickled agents contain this record, so its fields stay."""

    hash: np.uint64 = member(np.uint64)
    cards: int = member(np.int64)  # The set of the column's cards.
    ready: int = member(np.int64)  # The set of those that were ready when the column was measured.
    measures: Floats = member(np.float32, _COLUMN_MEASURE_COUNT)


ColumnCache: TypeAlias = Records
"""Recently measured columns, indexed by hash. A move changes at most two columns, so most lookups succeed."""


def column_cache(size: int = 1024) -> ColumnCache:
    """An empty cache, for use with one set of rules. It saves time and never changes a measure."""
    return np.zeros(size, dtype_of(_CachedColumn))


@kernel
def measure(rules: CompiledRules, position: Position, cache: ColumnCache, out: Floats) -> None:
    """Write the unscaled `Measures` of a position."""
    ready = ready_cards(position)
    sums = local_record(_MEASURES)
    clear_record(sums)
    for column in range(COLUMNS):
        if position.runs[column] == 0:
            continue
        column_hash = position.hashes[column]
        # This maps the hash to an index without a division.
        entry = cache[((column_hash >> _HALF_HASH_BITS) * unsigned(len(cache))) >> _HALF_HASH_BITS]
        if (entry.hash != column_hash) | (entry.ready != entry.cards & ready):
            _cache_column(rules, position, column, ready, entry)
        for index in range(_COLUMN_MEASURE_COUNT):
            sums.values[index] += entry.measures[index]
    _finish(rules, position, ready, piles_of_one_run(position), sums, out)


@kernel
def measure_reached(rules: CompiledRules, runs: Runs, stacks: Records, tops: TopRuns, out: Floats) -> None:
    """`measure` for the scanned position, or for one that moves reach from it."""
    stack = local_record(STACK)
    total = local_record(STACK)
    clear_record(total)
    ready_nearness = shallowness = np.float32(0)
    for column in range(COLUMNS):
        ready_nearness += summed_nearness(runs, stacks, tops, column, tops.ready)
    for column in range(COLUMNS):
        stack_of(stacks, tops, column, stack)
        shallowness += nearness_if(stack.runs > 0, stack.breaks)
        total.breaks += stack.breaks
        total.break_ranks += stack.break_ranks
        total.breaks_over_lower += stack.breaks_over_lower
        total.over_lower += stack.over_lower
        total.over_own_suit += stack.over_own_suit
        total.burial += stack.burial
        total.bottom_rank += stack.bottom_rank
    sums = local_record(_MEASURES)
    _write_terms(total, ready_nearness, shallowness, sums.values)
    single_runs = _piles_within(tops.beneath, NO_RUN, 1)
    _finish(rules, tops, tops.ready, single_runs, sums, out)


@inline
def _cache_column(
    rules: CompiledRules, position: Position, column: int, ready: int, entry: _CachedColumn
) -> None:
    """Measure a column that is not empty, and store the result in `entry`.

    This is `put_run` for one card at a time, which is faster where the runs have not been found yet.
    """
    stack = local_record(STACK)
    clear_record(stack)
    ready_nearness = np.float32(0)
    key_beneath = 0
    lowest_beneath = KING + 1
    start, end = position.starts[column], position.starts[column + 1]
    for index in range(start, end):
        card = position.cards[unsigned(index)]
        leads_break = (key_of(rules, card) + 1 != key_beneath) & (index > start)
        is_over_lower = rank(card) > lowest_beneath

        stack.breaks += leads_break
        stack.break_ranks += leads_break * rank(card)
        stack.breaks_over_lower += leads_break & is_over_lower
        stack.over_lower += is_over_lower
        stack.over_own_suit += stack.cards & lower_in_suit(card) != 0
        stack.burial += leads_break * stack.weight
        ready_nearness += nearness_if(contains(ready, card), end - 1 - index)

        stack.cards |= 1 << card
        stack.weight += KING + 1 - rank(card)
        key_beneath = key_of(rules, card)
        lowest_beneath = min(lowest_beneath, rank(card))
    stack.bottom_rank = rank(position.cards[start])
    entry.hash = position.hashes[column]
    entry.cards = stack.cards
    entry.ready = stack.cards & ready
    _write_terms(stack, ready_nearness, nearness(stack.breaks), entry.measures)


@inline
def _write_terms(stack: Stack, ready_nearness: Any, shallowness: Any, out: Floats) -> None:
    """Write the measures that are sums over the columns, for one column or for their total."""
    out[MEASURE.breaks] = stack.breaks
    out[MEASURE.break_ranks] = stack.break_ranks
    out[MEASURE.breaks_over_lower] = stack.breaks_over_lower
    out[MEASURE.over_lower] = stack.over_lower
    out[MEASURE.over_own_suit] = stack.over_own_suit
    out[MEASURE.burial] = stack.burial
    out[MEASURE.ready_nearness] = ready_nearness
    out[MEASURE.shallowness] = shallowness
    out[MEASURE.bottom_ranks] = stack.bottom_rank


@inline
def _finish(
    rules: CompiledRules, position: PileTops, ready: int, single_runs: int, sums: Measures, out: Floats
) -> None:
    """Write all measures, given the sums over the columns and the set of piles that are a single run."""
    for index in range(_COLUMN_MEASURE_COUNT):
        out[index] = sums.values[index]
    out[MEASURE.break_ranks] = sums.break_ranks / KING
    out[MEASURE.burial] = sums.burial / PACK_SIZE
    out[MEASURE.bottom_ranks] = sums.bottom_ranks / KING
    measure_moves(rules, position, ready, single_runs, out)
    cards_up = most = 0
    fewest = 2 * KING
    for suit in range(len(SUITS)):
        cards = position.foundations[suit, 0] + position.foundations[suit, 1]
        cards_up += cards
        most = max(most, cards)
        fewest = min(fewest, cards)
    out[MEASURE.cards_up] = cards_up
    out[MEASURE.foundation_spread] = most - fewest
    out[MEASURE.empty_columns] = count_bits(empty_columns(position))
    out[MEASURE.reserve] = position.runs[RESERVE] > 0


@inline
def _piles_within(numbers: Small, low: int, span: int) -> int:
    """The set of piles whose number is at least `low`, and less than `low` + `span`."""
    reserve_is_within = unsigned(numbers[RESERVE] - low) < unsigned(span)
    return int(bytes_within(numbers, low, span) | reserve_is_within << RESERVE)


@inline
def piles_of_one_run(position: Position) -> int:
    """The set of piles that have no run beneath their top run."""
    piles = 0
    for pile in range(PILES):
        piles |= (position.runs[pile] == height(position, pile)) << pile
    return piles


@inline
def measure_moves(
    rules: CompiledRules, position: PileTops, ready: int, single_runs: int, out: Floats
) -> None:
    """Write the measures that depend only on the top runs, and on which piles are a single run."""
    goes_up = piles_with_top_in(position, ready)
    goes_forward = piles_with_parent(position) & _piles_within(position.runs, 1, rules.longest_move)
    run_leaves = goes_forward | (goes_up & _piles_within(position.runs, 1, 1))
    moves_sideways = top_runs = 0
    for pile in range(PILES):
        moves_sideways += columns_for(rules, position, pile) != 0
        top_runs += position.runs[pile]
    out[MEASURE.moves_up] = count_bits(goes_up)
    out[MEASURE.moves_forward] = count_bits(goes_forward)
    out[MEASURE.moves_sideways] = moves_sideways
    out[MEASURE.moves_emptying] = count_bits(run_leaves & single_runs)
    out[MEASURE.top_runs] = top_runs


MAX_CHANGE = 6
"""The difference between the values of a feature in two positions is clipped to ± this, before scaling."""


@inline
def clip_change(change: Any) -> Any:
    return min(max(change, np.float32(-MAX_CHANGE)), np.float32(MAX_CHANGE))


@inline
def weighted_sum(measures: Floats, weights: Floats) -> Any:
    """The score of a position, as a float32."""
    score = np.float32(0)
    for index in range(MEASURE_COUNT):
        score += weights[index] * measures[index]
    return score


def weights_for(**weights: float) -> Floats:
    """An array of weights in the order of `MEASURES`. A measure that is not named has the weight 0."""
    vector = np.zeros(MEASURE_COUNT, np.float32)
    vector[[MEASURES.index(name) for name in weights]] = list(weights.values())
    return vector
