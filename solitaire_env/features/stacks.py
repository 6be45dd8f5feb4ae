"""Totals over a stack: the runs of a pile from its bottom up to some run.

The totals of a stack follow from its last run and the totals of the stack beneath it. They are stored for
each run of the scanned position, so the totals of a whole pile after any moves take one more step.
"""

from typing import Any

import numpy as np

from ..engine.cards import KING, rank
from ..engine.compiler import Records, dtype_of, inline, kernel, member
from ..engine.compiler.intrinsics import clear_record, count_bits, highest_bit, unsigned
from ..engine.deals import GAMMA, mix
from ..engine.moves import PILES, RESERVE
from .queries import above_in_suit, above_lowest_rank, contains, nearness
from .runs import NO_RUN, RUN_NUMBERS, Runs, TopRuns, leader, run_beneath, top_card


class Stack:
    """The fields from `breaks` on are the stack's parts of the `Measures`, as whole numbers."""

    cards: int = member(np.int64)  # the set of its cards
    above_lowest_rank: int = member(np.int64)  # the set of cards that outrank one of them
    above_in_suit: int = member(np.int64)  # the set of cards that outrank one of them of their own suit
    hash: np.uint64 = member(np.uint64)
    weight: int = member(np.int16)  # the sum of (14 - rank) over its cards
    height: int = member(np.int8)
    runs: int = member(np.int8)
    breaks: int = member(np.int8)
    breaks_over_lower: int = member(np.int8)
    over_lower: int = member(np.int8)
    over_own_suit: int = member(np.int8)
    bottom_rank: int = member(np.int8)
    break_ranks: int = member(np.int16)
    burial: int = member(np.int32)


STACK = dtype_of(Stack)
STACKS = member(STACK, RUN_NUMBERS)
"""A field with the stack that ends with each run."""


@inline
def put_run(beneath: Stack, run_cards: int, out: Stack) -> None:
    """Write the totals of `beneath` with one more run on it into `out`, which may be the same record.

    The run may be empty if the stack is.
    """
    length = count_bits(run_cards)
    leading_card = leader(run_cards)
    is_break = beneath.runs > 0
    over_lower = beneath.above_lowest_rank
    end_weights = 2 * (KING + 1) - rank(leading_card) - rank(top_card(run_cards))

    out.breaks = beneath.runs
    out.break_ranks = beneath.break_ranks + is_break * rank(leading_card)
    out.breaks_over_lower = beneath.breaks_over_lower + contains(over_lower, leading_card)
    out.over_lower = beneath.over_lower + count_bits(run_cards & over_lower)
    out.over_own_suit = beneath.over_own_suit + count_bits(run_cards & beneath.above_in_suit)
    out.bottom_rank = beneath.bottom_rank + (not is_break) * rank(leading_card)
    out.burial = beneath.burial + beneath.weight
    out.weight = beneath.weight + length * end_weights // 2
    out.height = beneath.height + length
    out.runs = beneath.runs + (length > 0)
    out.hash = _hash_with(beneath, run_cards)
    out.cards = beneath.cards | run_cards
    out.above_lowest_rank = above_lowest_rank(out.cards)
    out.above_in_suit = above_in_suit(out.cards)


@inline
def _hash_with(beneath: Stack, run_cards: int) -> np.uint64:
    return mix(beneath.hash + np.uint64(run_cards))


@kernel
def fill_stacks(runs: Runs, stacks: Records) -> None:
    clear_record(stacks[NO_RUN])
    for run in range(runs.starts[PILES] - 1, NO_RUN, -1):
        put_run(stacks[unsigned(run_beneath(runs, run))], runs.cards[unsigned(run)], stacks[unsigned(run)])


@inline
def stack_of(stacks: Records, tops: TopRuns, pile: int, out: Stack) -> None:
    """Write the totals of a whole pile."""
    put_run(stacks[unsigned(tops.beneath[unsigned(pile)])], tops.cards[unsigned(pile)], out)


@inline
def unordered_key(stacks: Records, tops: TopRuns) -> np.uint64:
    """A hash that is equal for two positions if they differ only in the order of their columns."""
    key = np.uint64(0)
    for pile in range(PILES):
        pile_hash = _hash_with(stacks[unsigned(tops.beneath[pile])], tops.cards[pile])
        key += pile_hash * GAMMA if pile == RESERVE else pile_hash
    return key


@inline
def add_nearness(total: Any, run_cards: int, cards_above: int, wanted: int) -> Any:
    """Add to `total` the nearness of each `wanted` card of a run, from its leading card upward."""
    found = run_cards & wanted
    while found:
        card_bit = 1 << highest_bit(found)
        total += nearness(cards_above + count_bits(run_cards & (card_bit - 1)))
        found -= card_bit
    return total


@inline
def summed_nearness(runs: Runs, stacks: Records, tops: TopRuns, pile: int, wanted: int) -> Any:
    """The summed nearness of the `wanted` cards of a pile. Its rounding depends on the order of the terms."""
    total = np.float32(0)
    beneath = stacks[unsigned(tops.beneath[unsigned(pile)])]
    top_length = tops.runs[unsigned(pile)]
    holds_wanted = beneath.cards & wanted != 0
    cards_above = beneath.height + top_length
    run = runs.starts[unsigned(pile + 1)]
    while holds_wanted and cards_above > top_length:
        run -= 1
        cards_above -= count_bits(runs.cards[unsigned(run)])
        total = add_nearness(total, runs.cards[unsigned(run)], cards_above, wanted)
    return add_nearness(total, tops.cards[unsigned(pile)], 0, wanted)
