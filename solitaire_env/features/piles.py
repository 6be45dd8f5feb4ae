"""The features of one pile."""

import numpy as np

from ..engine.cards import KING, MAX_CARDS, SUITS, rank
from ..engine.compiler import Records, inline, kernel
from ..engine.compiler.intrinsics import clear_record, unsigned
from ..engine.position import PileTops, Small
from ..engine.rules import CompiledRules
from .declarations import FeatureGroup, feature, scales_of
from .queries import contains, key_of, other_top_keys
from .runs import Runs, TopRuns, run_count, top_card

MAX_LOOSE = 6
_NEXT_RANK = len(SUITS)  # The difference between the codes of two cards of one suit and adjacent ranks.


class PileFeatures(FeatureGroup):
    empty: float = feature("Whether the pile is empty. If it is, its other features are 0.")
    height: float = feature("The number of cards.", scale=10)
    runs: float = feature("The number of runs.", scale=5)
    one_run: float = feature("Whether the pile is a single run.")
    top_run: float = feature("The number of cards in the top run.", scale=4)
    top_rank: float = feature("The rank of the top card.", scale=KING)
    rank_under_run: float = feature("The rank of the card under the top run, or 0.", scale=KING)
    lowest_rank: float = feature("The lowest rank in the pile.", scale=KING)
    ready_near: float = feature("The summed nearness of its ready cards.")
    soon_near: float = feature("The summed nearness of its cards that follow a ready card in suit.")
    loose: float = feature(
        "The number of cards that could leave the pile in consecutive moves, to the foundations or onto "
        f"other columns, at most {MAX_LOOSE}.",
        scale=3,
    )
    all_loose: float = feature("Whether all its cards could leave in that way.")


_SCALE = scales_of(PileFeatures)
_NEARNESS = np.array([[0, np.float32(1 / (1 + depth))] for depth in range(MAX_CARDS)], np.float64)
"""For each depth, the term of a card that does not count, and that of a card that does."""


@kernel
def describe_pile(
    rules: CompiledRules,
    runs: Runs,
    stacks: Records,
    tops: TopRuns,
    pile: int,
    cards: Small,
    out: PileFeatures,
) -> None:
    """Describe a pile of `tops`, given its `cards` from the bottom up."""
    clear_record(out)
    size = len(cards)
    if size == 0:
        out.empty = 1
        return
    beneath = unsigned(tops.beneath[pile])
    count = run_count(runs, tops, pile)
    loose = loose_cards(rules, tops, pile, cards, tops.ready)
    out.height = size / _SCALE.height
    out.runs = count / _SCALE.runs
    out.one_run = count == 1
    out.top_run = tops.runs[pile] / _SCALE.top_run
    out.top_rank = rank(tops.tops[pile]) / _SCALE.top_rank
    out.rank_under_run = rank(top_card(runs.cards[beneath])) / _SCALE.rank_under_run
    out.lowest_rank = rank(top_card(stacks[beneath].cards | tops.cards[pile])) / _SCALE.lowest_rank
    ready_near = soon_near = 0.0
    for depth in range(size):
        card = _card_at(cards, depth)
        ready_near += _NEARNESS[depth, unsigned(contains(tops.ready, card))]
        soon_near += _NEARNESS[depth, unsigned(contains(tops.ready << _NEXT_RANK, card))]
    out.ready_near = ready_near
    out.soon_near = soon_near
    out.loose = min(loose, MAX_LOOSE) / _SCALE.loose
    out.all_loose = loose == size


@inline
def _card_at(cards: Small, depth: int) -> int:
    return int(cards[unsigned(len(cards) - 1 - depth)])


@inline
def loose_cards(rules: CompiledRules, position: PileTops, pile: int, cards: Small, ready: int) -> int:
    """How many `cards` could leave `pile` in consecutive moves, to the foundations or onto other columns."""
    parent_keys = other_top_keys(position, pile)
    loose = 0
    for depth in range(len(cards)):
        card = _card_at(cards, depth)
        parent_key = key_of(rules, card) + 1
        if depth == loose and contains(ready, card):
            # The card goes to a foundation, which makes the next card of its suit ready.
            ready |= 1 << (card + _NEXT_RANK)
            loose += 1
        elif contains(parent_keys, parent_key):
            # The card moves onto a parent with the cards above it, whose top card replaces that parent.
            parent_keys &= ~(1 << parent_key)
            parent_keys |= 1 << key_of(rules, _card_at(cards, loose))
            loose = depth + 1
        elif rules.longest_move == 1 or depth + 1 == len(cards):
            break
        elif parent_key != key_of(rules, _card_at(cards, depth + 1)):
            break  # The card leads its run, so it cannot leave with the card beneath it.
    return loose
