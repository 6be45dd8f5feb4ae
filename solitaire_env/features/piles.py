"""The features of one pile."""

from ..engine.cards import KING, SUITS, rank
from ..engine.compiler import inline, kernel
from ..engine.compiler.intrinsics import unsigned
from ..engine.legality import NO_KEY, ready_cards
from ..engine.position import Position, card_at, height
from ..engine.rules import CompiledRules
from .declarations import FeatureGroup, clear, feature, scales_of
from .queries import column_top_keys, contains, key_of, nearness_if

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


@kernel
def describe_pile(rules: CompiledRules, position: Position, pile: int, out: PileFeatures) -> None:
    clear(out.values)
    size = height(position, pile)
    if size == 0:
        out.empty = 1
        return
    ready = ready_cards(position)
    top_index = position.starts[unsigned(pile + 1)] - 1
    runs = 0
    lowest_rank = KING
    ready_near = soon_near = 0.0
    key_above = NO_KEY
    for depth in range(size):
        card = position.cards[unsigned(top_index - depth)]
        if key_of(rules, card) != key_above + 1:
            runs += 1
        lowest_rank = min(lowest_rank, rank(card))
        ready_near += nearness_if(contains(ready, card), depth)
        soon_near += nearness_if(contains(ready << _NEXT_RANK, card), depth)
        key_above = key_of(rules, card)
    loose = loose_cards(rules, position, pile)
    out.height = size / _SCALE.height
    out.runs = runs / _SCALE.runs
    out.one_run = runs == 1
    out.top_run = position.runs[pile] / _SCALE.top_run
    out.top_rank = rank(position.tops[pile]) / _SCALE.top_rank
    out.rank_under_run = rank(card_at(position, pile, position.runs[pile])) / _SCALE.rank_under_run
    out.lowest_rank = lowest_rank / _SCALE.lowest_rank
    out.ready_near = ready_near
    out.soon_near = soon_near
    out.loose = min(loose, MAX_LOOSE) / _SCALE.loose
    out.all_loose = loose == size


@inline
def loose_cards(rules: CompiledRules, position: Position, pile: int) -> int:
    """How many cards could leave `pile` in consecutive moves, to the foundations or onto other columns."""
    ready = ready_cards(position)
    parent_keys = column_top_keys(position, pile)
    loose = 0
    for depth in range(height(position, pile)):
        card = card_at(position, pile, depth)
        parent_key = key_of(rules, card) + 1
        if depth == loose and contains(ready, card):
            # The card goes to a foundation, which makes the next card of its suit ready.
            ready |= 1 << (card + _NEXT_RANK)
            loose += 1
        elif contains(parent_keys, parent_key):
            # The card moves onto a parent with the cards above it, whose top card replaces that parent.
            parent_keys &= ~(1 << parent_key)
            parent_keys |= 1 << key_of(rules, card_at(position, pile, loose))
            loose = depth + 1
        elif rules.longest_move == 1 or parent_key != key_of(rules, card_at(position, pile, depth + 1)):
            break
    return loose
