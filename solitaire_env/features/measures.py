"""A position in a few numbers, and the weighted score made of them.

A column is a stack of runs. A break is a run that lies on a card it is not built on.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..engine.cards import KING, MAX_CARDS, PACK_SIZE, SUITS, rank, suit
from ..engine.compiled_rules import CompiledRules
from ..engine.compiler import Records, dtype_of, inline, kernel, member
from ..engine.compiler.intrinsics import count_bits, unsigned
from ..engine.legality import build_key, columns_for, columns_taking, empty_columns, movable, ready_cards
from ..engine.moves import COLUMNS, PILES, RESERVE
from ..engine.position import Position, height

Floats: TypeAlias = NDArray[np.float32]

MEASURES = (
    "cards_up",  # cards on the foundations
    "breaks",
    "break_ranks",  # the ranks of the cards that lead breaks, over 13
    "breaks_over_lower",  # breaks that lie wholly above some lower card
    "over_lower",  # cards that lie above a lower card
    "over_own_suit",  # cards that lie above a lower card of their suit
    "burial",  # runs on top of each card, which count for more the lower the card
    "ready_nearness",  # 1 / (1 + depth) for each card that a foundation would take
    "empty_columns",
    "shallowness",  # 1 / runs for each column
    "bottom_ranks",  # the ranks of the columns' bottom cards, over 13
    "top_runs",  # cards in the top runs
    "reserve",  # 1 if it is taken
    "foundation_spread",  # how far the best suit is ahead of the worst
    "moves_up",  # moves to a foundation
    "moves_forward",  # whole runs that can move onto a card
    "moves_sideways",  # piles with any part of a run that can move onto a card
    "moves_emptying",  # columns that one move empties
)
MEASURE_COUNT = len(MEASURES)
(
    CARDS_UP,
    BREAKS,
    BREAK_RANKS,
    BREAKS_OVER_LOWER,
    OVER_LOWER,
    OVER_OWN_SUIT,
    BURIAL,
    READY_NEARNESS,
    EMPTY_COLUMNS,
    SHALLOWNESS,
    BOTTOM_RANKS,
    TOP_RUNS,
    RESERVE_TAKEN,
    FOUNDATION_SPREAD,
    MOVES_UP,
    MOVES_FORWARD,
    MOVES_SIDEWAYS,
    MOVES_EMPTYING,
) = range(MEASURE_COUNT)

_BY_COLUMN = TOP_RUNS  # the measures before this one can be summed over the columns


class _ColumnMeasures:
    hash: np.uint64 = member(np.uint64)
    cards: int = member(np.int64)  # as a set
    ready: int = member(np.int64)  # those of them that a foundation would have taken
    measures: Floats = member(np.float32, _BY_COLUMN)


ColumnCache: TypeAlias = Records
"""The columns measured lately, by their hashes. A move changes only two, so most are found here."""

_HALF = np.uint64(32)  # of a hash's bits
_SAME_SUIT = sum(1 << 4 * step for step in range(KING))  # as a set of cards, moved up by suit + 1
_RECIPROCALS = (1 / np.arange(1, 2 * MAX_CARDS + 2)).astype(np.float32)


def new_column_cache(size: int = 1024) -> ColumnCache:
    """An empty cache, for one set of rules. It only saves time, and never changes a measure."""
    return np.zeros(size, dtype_of(_ColumnMeasures))


@inline
def nearness(depth: int) -> Any:
    """1 / (1 + depth), where `depth` may be the sum of two depths."""
    return _RECIPROCALS[unsigned(depth)]


@inline
def lower_in_suit(card: int) -> int:
    """The cards of this suit below `card`, as a set."""
    return (_SAME_SUIT << suit(card) + 1) & ((1 << card) - 1)


@inline
def _measure_column(
    rules: CompiledRules, position: Position, column: int, ready: int, entry: _ColumnMeasures
) -> None:
    start, end = position.starts[column], position.starts[column + 1]
    break_ranks = breaks_over_lower = over_lower = over_own_suit = burial = 0
    beneath, lowest, parent_key, weight, runs, near = 0, KING + 1, 0, 0, 0, np.float32(0)
    for index in range(start, end):
        card = position.cards[unsigned(index)]
        leads = build_key(rules, card) + 1 != parent_key
        is_break = leads & (index > start)
        runs += leads
        break_ranks += is_break * rank(card)
        breaks_over_lower += is_break & (rank(card) > lowest)
        over_lower += rank(card) > lowest
        over_own_suit += beneath & lower_in_suit(card) != 0
        burial += is_break * weight
        near += np.float32(ready >> card & 1) * nearness(end - 1 - index)
        beneath, lowest = beneath | 1 << card, min(lowest, rank(card))
        parent_key, weight = build_key(rules, card), weight + KING + 1 - rank(card)
    entry.hash, entry.cards, entry.ready = position.hashes[column], beneath, beneath & ready
    out = entry.measures
    out[BREAKS], out[BREAK_RANKS], out[BREAKS_OVER_LOWER] = runs - 1, break_ranks, breaks_over_lower
    out[OVER_LOWER], out[OVER_OWN_SUIT], out[BURIAL] = over_lower, over_own_suit, burial
    out[READY_NEARNESS], out[SHALLOWNESS] = near, nearness(runs - 1)
    out[BOTTOM_RANKS] = rank(position.cards[start])


@inline
def _measure_columns(
    rules: CompiledRules, position: Position, ready: int, cache: ColumnCache, out: Floats
) -> None:
    out[:_BY_COLUMN].fill(0)
    for column in range(COLUMNS):
        if position.runs[column]:
            entry = cache[(position.hashes[column] >> _HALF) * unsigned(len(cache)) >> _HALF]
            if (entry.hash != position.hashes[column]) | (entry.ready != entry.cards & ready):
                _measure_column(rules, position, column, ready, entry)
            for index in range(_BY_COLUMN):
                out[index] += entry.measures[index]
    out[BREAK_RANKS] /= KING
    out[BURIAL] /= PACK_SIZE
    out[BOTTOM_RANKS] /= KING


@inline
def measure_moves(rules: CompiledRules, position: Position, ready: int, out: Floats) -> None:
    up = forward = sideways = emptying = top_runs = 0
    for pile in range(PILES):
        run = position.runs[pile]
        goes_up = ready >> position.tops[pile] & 1
        whole = (run > 0) & (movable(rules, position, pile) == run)
        goes_forward = whole & (columns_taking(position, position.top_keys[pile] + run - 1, 1) != 0)
        up += goes_up
        forward += goes_forward
        sideways += columns_for(rules, position, pile) != 0
        emptying += (goes_forward | (goes_up & (run == 1))) & (run == height(position, pile))
        top_runs += run
    out[MOVES_UP], out[MOVES_FORWARD], out[MOVES_SIDEWAYS] = up, forward, sideways
    out[MOVES_EMPTYING], out[TOP_RUNS] = emptying, top_runs


@kernel
def measure(rules: CompiledRules, position: Position, cache: ColumnCache, out: Floats) -> None:
    """Write the `MEASURES` of a position."""
    ready = ready_cards(position)
    _measure_columns(rules, position, ready, cache, out)
    measure_moves(rules, position, ready, out)
    cards_up, best, worst = 0, 0, 2 * KING
    for foundation_suit in range(len(SUITS)):
        cards = position.foundations[foundation_suit, 0] + position.foundations[foundation_suit, 1]
        cards_up, best, worst = cards_up + cards, max(best, cards), min(worst, cards)
    out[CARDS_UP], out[FOUNDATION_SPREAD] = cards_up, best - worst
    out[EMPTY_COLUMNS] = count_bits(empty_columns(position))
    out[RESERVE_TAKEN] = position.runs[RESERVE] > 0


@inline
def weighted_sum(measures: Floats, weights: Floats) -> Any:
    score = np.float32(0)
    for index in range(MEASURE_COUNT):
        score += weights[index] * measures[index]
    return score


def weights_for(**weights: float) -> Floats:
    """Weights by name, in the order of `MEASURES`. Those not named are 0."""
    vector = np.zeros(MEASURE_COUNT, np.float32)
    vector[[MEASURES.index(name) for name in weights]] = list(weights.values())
    return vector
