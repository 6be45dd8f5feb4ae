"""The measures: a few numbers that describe a position, and the weighted score that is made of them.

A column is a stack of runs. A break is a run that lies on a card that it is not built on. The searches call
`measure` for every node, so its loops add booleans in place of branching.
"""

from typing import Any, TypeAlias

import numpy as np

from ..engine.cards import KING, PACK_SIZE, SUITS, rank
from ..engine.compiler import Records, dtype_of, inline, kernel, member
from ..engine.compiler.intrinsics import count_bits, unsigned
from ..engine.legality import columns_for, empty_columns, movable, ready_cards
from ..engine.moves import COLUMNS, PILES, RESERVE
from ..engine.position import Position, height
from ..engine.rules import CompiledRules
from .declarations import FeatureGroup, Floats, feature, group, indices_of, names_of, scale_vector, scales_of
from .queries import contains, key_of, lower_in_suit, nearness, nearness_if, top_run_targets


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
    _measure_columns(rules, position, ready, cache, out)
    measure_moves(rules, position, ready, out)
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
def _measure_columns(
    rules: CompiledRules, position: Position, ready: int, cache: ColumnCache, out: Floats
) -> None:
    """Sum the measures of the columns. Local variables are faster than adding to the elements of `out`."""
    breaks = break_ranks = breaks_over_lower = over_lower = over_own_suit = np.float32(0)
    burial = ready_nearness = shallowness = bottom_ranks = np.float32(0)
    for column in range(COLUMNS):
        if position.runs[column] == 0:
            continue
        column_hash = position.hashes[column]
        # This maps the hash to an index without a division.
        entry = cache[((column_hash >> _HALF_HASH_BITS) * unsigned(len(cache))) >> _HALF_HASH_BITS]
        if (entry.hash != column_hash) | (entry.ready != entry.cards & ready):
            _measure_column(rules, position, column, ready, entry)
        terms = entry.measures
        breaks += terms[MEASURE.breaks]
        break_ranks += terms[MEASURE.break_ranks]
        breaks_over_lower += terms[MEASURE.breaks_over_lower]
        over_lower += terms[MEASURE.over_lower]
        over_own_suit += terms[MEASURE.over_own_suit]
        burial += terms[MEASURE.burial]
        ready_nearness += terms[MEASURE.ready_nearness]
        shallowness += terms[MEASURE.shallowness]
        bottom_ranks += terms[MEASURE.bottom_ranks]
    out[MEASURE.breaks] = breaks
    out[MEASURE.break_ranks] = break_ranks / KING
    out[MEASURE.breaks_over_lower] = breaks_over_lower
    out[MEASURE.over_lower] = over_lower
    out[MEASURE.over_own_suit] = over_own_suit
    out[MEASURE.burial] = burial / PACK_SIZE
    out[MEASURE.ready_nearness] = ready_nearness
    out[MEASURE.shallowness] = shallowness
    out[MEASURE.bottom_ranks] = bottom_ranks / KING


@inline
def _measure_column(
    rules: CompiledRules, position: Position, column: int, ready: int, entry: _CachedColumn
) -> None:
    """Measure a column that is not empty, from the bottom card upward, and store the result in `entry`."""
    start, end = position.starts[column], position.starts[column + 1]
    runs = break_ranks = breaks_over_lower = over_lower = over_own_suit = burial = 0
    ready_nearness = np.float32(0)
    cards_beneath = key_beneath = weight_beneath = 0
    lowest_beneath = KING + 1
    for index in range(start, end):
        card = position.cards[unsigned(index)]
        leads_run = key_of(rules, card) + 1 != key_beneath
        leads_break = leads_run & (index > start)
        is_over_lower = rank(card) > lowest_beneath

        runs += leads_run
        break_ranks += leads_break * rank(card)
        breaks_over_lower += leads_break & is_over_lower
        over_lower += is_over_lower
        over_own_suit += cards_beneath & lower_in_suit(card) != 0
        burial += leads_break * weight_beneath
        ready_nearness += nearness_if(contains(ready, card), end - 1 - index)

        cards_beneath |= 1 << card
        key_beneath = key_of(rules, card)
        weight_beneath += burial_weight(card)
        lowest_beneath = min(lowest_beneath, rank(card))
    entry.hash = position.hashes[column]
    entry.cards = cards_beneath
    entry.ready = cards_beneath & ready
    out = entry.measures
    out[MEASURE.breaks] = runs - 1
    out[MEASURE.break_ranks] = break_ranks
    out[MEASURE.breaks_over_lower] = breaks_over_lower
    out[MEASURE.over_lower] = over_lower
    out[MEASURE.over_own_suit] = over_own_suit
    out[MEASURE.burial] = burial
    out[MEASURE.ready_nearness] = ready_nearness
    out[MEASURE.shallowness] = nearness(runs - 1)
    out[MEASURE.bottom_ranks] = rank(position.cards[start])


@inline
def burial_weight(card: int) -> int:
    """What each break above `card` adds to `burial`: 13 for an Ace, down to 1 for a King."""
    return KING + 1 - rank(card)


@inline
def measure_moves(rules: CompiledRules, position: Position, ready: int, out: Floats) -> None:
    """Write the measures that depend only on the top runs."""
    moves_up = moves_forward = moves_sideways = moves_emptying = top_runs = 0
    for pile in range(PILES):
        run = position.runs[pile]
        goes_up = contains(ready, position.tops[pile])
        moves_whole = (run > 0) & (movable(rules, position, pile) == run)
        goes_forward = moves_whole & (top_run_targets(position, pile) != 0)
        run_leaves = goes_forward | (goes_up & (run == 1))

        moves_up += goes_up
        moves_forward += goes_forward
        moves_sideways += columns_for(rules, position, pile) != 0
        moves_emptying += run_leaves & (run == height(position, pile))
        top_runs += run
    out[MEASURE.moves_up] = moves_up
    out[MEASURE.moves_forward] = moves_forward
    out[MEASURE.moves_sideways] = moves_sideways
    out[MEASURE.moves_emptying] = moves_emptying
    out[MEASURE.top_runs] = top_runs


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


class Context(FeatureGroup):
    """The features of the whole position, which all its moves share."""

    measures: Measures = group(Measures, "The measures of the position.", prefix="")
    stock: float = feature("The number of cards in the stock.", scale=48)
    no_rows_left: float = feature("Whether the stock is empty.")
    one_row_left: float = feature("Whether the stock holds exactly one row.")
    two_rows_left: float = feature("Whether the stock holds exactly two rows.")


_CONTEXT_SCALE = scales_of(Context)


@inline
def describe_context(position: Position, measures: Measures, out: Context) -> None:
    """Write the context of a position, given its unscaled measures."""
    for index in range(MEASURE_COUNT):
        out.measures.values[index] = measures.values[index] / MEASURE_SCALES[index]
    out.stock = position.stock_size / _CONTEXT_SCALE.stock
    out.no_rows_left = position.stock_size == 0
    out.one_row_left = position.stock_size == COLUMNS
    out.two_rows_left = position.stock_size == 2 * COLUMNS
