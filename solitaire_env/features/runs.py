"""A position as a list of runs, in which moves can be tried without copying or scanning any pile.

A run is stored as the set of its cards. Its top card has the lowest code, and its leading card the highest.

A move changes only top runs: it extends one, and shortens or removes another. So until a row is dealt, every
run that lies beneath a top run is still a run of the scanned position. `Runs` holds those, and a small
`TopRuns` record describes any position that moves reach from there.
"""

import numpy as np
from numpy.typing import NDArray

from ..engine.cards import MAX_CARDS, NO_CARD, PACK_SIZE, SUITS
from ..engine.compiler import dtype_of, inline, kernel, member
from ..engine.compiler.intrinsics import count_bits, fill_bytes, highest_bit, lowest_bit, unsigned
from ..engine.legality import NO_KEY, ready_cards
from ..engine.moves import FOUNDATION, PILES, detail_of, source_of, target_of
from ..engine.play import put_on_foundation, take_from_foundation
from ..engine.position import Position, Small
from ..engine.rules import CompiledRules
from .queries import key_of, lower_in_rank

NO_RUN = 0
"""The number of the run beneath a pile's bottom run. It has no cards, and its level is 0."""
RUN_NUMBERS = MAX_CARDS + 1


class Runs:
    """The runs of the scanned position, numbered from 1, pile by pile, and from the top down in a pile."""

    cards: NDArray[np.int64] = member(np.int64, RUN_NUMBERS)
    piles: Small = member(np.int8, RUN_NUMBERS)
    levels: Small = member(np.int8, RUN_NUMBERS)
    """1 for the bottom run of a pile, 2 for the run on it, and so on."""
    top_keys: Small = member(np.int8, RUN_NUMBERS)
    """The build key of each run's top card."""
    parent_keys: Small = member(np.int8, RUN_NUMBERS)
    """The build key of the cards that would take the whole run."""
    starts: Small = member(np.int8, PILES + 1)
    """The runs of pile p have the numbers from `starts[p]` up to `starts[p + 1]`."""
    holders: Small = member(np.int8, PACK_SIZE + 1, 2)
    """For each copy of each card, the run that holds it, or `NO_RUN`."""


class TopRuns:
    """The scanned position, or one that moves reach from it. It has the fields of `PileTops`."""

    cards: NDArray[np.int64] = member(np.int64, PILES)
    """The top run of each pile."""
    ready: int = member(np.int64)
    """The set of cards that a foundation accepts."""
    beneath: Small = member(np.int8, PILES)
    """The number of the run beneath each top run."""
    runs: Small = member(np.int8, PILES)
    tops: Small = member(np.int8, PILES)
    top_keys: Small = member(np.int8, PILES)
    foundations: Small = member(np.int8, len(SUITS), 2)
    stock_size: int = member(np.int8)


TOP_RUNS = dtype_of(TopRuns)


@inline
def top_card(run_cards: int) -> int:
    """The top card of a run, or `NO_CARD` for the empty set, whose lowest bit is 64."""
    return lowest_bit(run_cards) & 63


@inline
def leader(run_cards: int) -> int:
    """The leading card of a run, or `NO_CARD` for the empty set."""
    return highest_bit(run_cards | 1 << NO_CARD)


@inline
def run_beneath(runs: Runs, run: int) -> int:
    """The number of the run on which a run lies, or `NO_RUN`."""
    return int((run + 1) * (runs.levels[unsigned(run)] > 1))


@inline
def run_count(runs: Runs, tops: TopRuns, pile: int) -> int:
    """The number of runs in a pile."""
    return int(runs.levels[unsigned(tops.beneath[unsigned(pile)])] + (tops.cards[unsigned(pile)] != 0))


@kernel
def scan_runs(rules: CompiledRules, position: Position, runs: Runs, tops: TopRuns) -> None:
    """Fill `runs` and `tops` with a position."""
    _collect_runs(rules, position, runs)
    for run in range(1, runs.starts[PILES]):
        runs.levels[unsigned(run)] = runs.starts[unsigned(runs.piles[unsigned(run)] + 1)] - run
        top_key = key_of(rules, top_card(runs.cards[unsigned(run)]))
        runs.top_keys[unsigned(run)] = top_key
        runs.parent_keys[unsigned(run)] = top_key + count_bits(runs.cards[unsigned(run)])
    for pile in range(PILES):
        top_run = runs.starts[pile] * (position.runs[pile] > 0)  # An empty pile has `NO_RUN`.
        tops.beneath[pile] = run_beneath(runs, top_run)
        _set_top_run(rules, tops, pile, runs.cards[unsigned(top_run)])
    for suit in range(len(SUITS)):
        for foundation in range(2):
            tops.foundations[suit, foundation] = position.foundations[suit, foundation]
    tops.stock_size = position.stock_size
    tops.ready = ready_cards(position)


@inline
def _collect_runs(rules: CompiledRules, position: Position, runs: Runs) -> None:
    """Divide the piles into runs. Each card writes the whole of its run so far, so no branch is needed."""
    fill_bytes(runs.holders, NO_RUN)
    runs.cards[NO_RUN] = runs.levels[NO_RUN] = runs.parent_keys[NO_RUN] = 0
    run = NO_RUN
    for pile in range(PILES):
        runs.starts[pile] = run + 1
        key_above = NO_KEY
        run_cards = 0
        for index in range(position.starts[pile + 1] - 1, position.starts[pile] - 1, -1):
            card = position.cards[unsigned(index)]
            key = key_of(rules, card)
            continues_run = key == key_above + 1
            run += not continues_run
            run_cards = run_cards * continues_run | 1 << card
            runs.cards[unsigned(run)] = run_cards
            runs.piles[unsigned(run)] = pile
            runs.holders[unsigned(card), 1] = runs.holders[unsigned(card), 0]
            runs.holders[unsigned(card), 0] = run
            key_above = key
    runs.starts[PILES] = run + 1


@inline
def _set_top_run(rules: CompiledRules, tops: TopRuns, pile: int, run_cards: int) -> None:
    card = top_card(run_cards)
    tops.cards[unsigned(pile)] = run_cards
    tops.runs[unsigned(pile)] = count_bits(run_cards)
    tops.tops[unsigned(pile)] = card
    tops.top_keys[unsigned(pile)] = key_of(rules, card) + NO_KEY * (card == NO_CARD)


@inline
def moving_cards(tops: TopRuns, move: int) -> int:
    """The set of cards that a move takes. It must not deal a row."""
    source = source_of(move)
    if source == FOUNDATION:
        return 1 << detail_of(move)
    first_that_stays = tops.tops[unsigned(source)] + len(SUITS) * detail_of(move)  # a card of that rank
    return int(tops.cards[unsigned(source)] & lower_in_rank(first_that_stays))


@inline
def transfer(rules: CompiledRules, runs: Runs, tops: TopRuns, source: int, target: int, cards: int) -> None:
    """Move a set of cards from the top of a pile or of a foundation to another."""
    if source == FOUNDATION:
        take_from_foundation(tops, top_card(cards))
        tops.ready = ready_cards(tops)
    else:
        remaining = tops.cards[unsigned(source)] & ~cards
        beneath = tops.beneath[unsigned(source)]
        if remaining == 0:
            remaining = runs.cards[unsigned(beneath)]
            tops.beneath[unsigned(source)] = run_beneath(runs, beneath)
        _set_top_run(rules, tops, source, remaining)
    if target == FOUNDATION:
        put_on_foundation(tops, top_card(cards))
        tops.ready = ready_cards(tops)
    else:
        _set_top_run(rules, tops, target, tops.cards[unsigned(target)] | cards)


@inline
def try_move(rules: CompiledRules, runs: Runs, tops: TopRuns, move: int) -> None:
    """Play a legal move that does not deal a row."""
    transfer(rules, runs, tops, source_of(move), target_of(move), moving_cards(tops, move))
