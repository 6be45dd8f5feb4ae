"""Where the children, parents and copies of every card are, and the features of a move that depend on that.

A child of a card is a card that may be built on it. A card in a pile is free if no card is built on it. One
pass over a position serves all its moves.
"""

import numpy as np

from ..engine.cards import KING, NO_CARD, PACK_SIZE, SUITS, rank, suit
from ..engine.compiler import Records, inline, member
from ..engine.compiler.intrinsics import clear_record, unsigned
from ..engine.legality import BUILD_KEYS
from ..engine.moves import COLUMNS, FOUNDATION, PILES, RESERVE, source_of, target_of
from ..engine.position import Position, Small, height
from ..engine.rules import CompiledRules
from .declarations import FeatureGroup, Floats, feature, scales_of
from .queries import cards_moved, contains, key_of, leading_card, nearness
from .runs import Runs


class Relatives:
    leading: Floats = member(np.float32, BUILD_KEYS)
    """For each build key, the summed nearness of its cards that lead a run."""
    free: Floats = member(np.float32, BUILD_KEYS)
    """For each build key, the summed nearness of its free cards."""
    copies: Floats = member(np.float32, PACK_SIZE + 1)
    """For each card, the summed nearness of its copies."""
    not_up: Small = member(np.int8, BUILD_KEYS)
    """For each build key, the number of its cards that are not on a foundation."""
    unseen: Small = member(np.int8, BUILD_KEYS)
    """For each build key, the number of its cards in the stock."""


@inline
def find_relatives(
    rules: CompiledRules, position: Position, runs: Runs, stacks: Records, relatives: Relatives
) -> None:
    clear_record(relatives)
    for card in range(1, len(SUITS) * rules.ranks + 1):
        tops = position.foundations[unsigned(suit(card))]
        relatives.not_up[unsigned(key_of(rules, card))] += (tops[0] < rank(card)) + (tops[1] < rank(card))
    for key in range(BUILD_KEYS):
        relatives.unseen[key] = relatives.not_up[key]
    for pile in range(PILES):
        top_index = position.starts[pile + 1] - 1
        for depth in range(height(position, pile)):
            card = position.cards[unsigned(top_index - depth)]
            relatives.copies[unsigned(card)] += nearness(depth)
            relatives.unseen[unsigned(key_of(rules, card))] -= 1
    for run in range(1, runs.starts[PILES]):
        pile_height = height(position, runs.piles[unsigned(run)])
        top_depth = pile_height - stacks[unsigned(run)].height
        top_key, parent_key = runs.top_keys[unsigned(run)], runs.parent_keys[unsigned(run)]
        relatives.free[unsigned(top_key)] += nearness(top_depth)
        relatives.leading[unsigned(parent_key - 1)] += nearness(top_depth + parent_key - 1 - top_key)


class ActionFeatures(FeatureGroup):
    """In these meanings, "the card" is the leading card of the move, which is the highest card that moves."""

    deal: float = feature("Whether the move deals a row from the stock.")
    to_foundation: float = feature("Whether the move goes to a foundation.")
    to_reserve: float = feature("Whether the move goes to the reserve.")
    onto_card: float = feature("Whether the move goes onto a card in a column.")
    into_empty: float = feature("Whether the move goes into an empty column.")
    from_reserve: float = feature("Whether the move comes from the reserve.")
    from_foundation: float = feature("Whether the move comes from a foundation.")
    rank: float = feature("The rank of the card.", scale=KING)
    is_king: float = feature("Whether the card is a King.")
    is_low: float = feature("Whether the card is an Ace or a Two.")
    count: float = feature("The number of cards that move.", scale=4)
    splits_run: float = feature("Whether a part of the card's run stays behind.")
    same_suit: float = feature("Whether the card goes onto a card of its own suit in a column.")
    is_ready: float = feature("Whether the card is ready.")
    children_left: float = feature("The number of the card's children that are not on a foundation.", scale=4)
    children_near: float = feature("The summed nearness of the card's children that lead a run.")
    parents_near: float = feature("The summed nearness of the card's free parents.")
    twin_near: float = feature("The summed nearness of both copies of the card.")
    above_higher: float = feature("The card's rank − the top rank of its suit's higher foundation.", scale=6)
    above_lower: float = feature("The card's rank − the top rank of its suit's lower foundation.", scale=6)


_ACTION_SCALE = scales_of(ActionFeatures)


@inline
def describe_action(
    rules: CompiledRules, position: Position, ready: int, relatives: Relatives, move: int, out: ActionFeatures
) -> None:
    """Describe any move except the one that deals a row."""
    source, target = source_of(move), target_of(move)
    card = leading_card(position, move)
    key = key_of(rules, card)
    parent = position.tops[target] if target < COLUMNS else NO_CARD
    out.to_foundation = target == FOUNDATION
    out.to_reserve = target == RESERVE
    out.onto_card = parent != NO_CARD
    out.into_empty = target < COLUMNS and parent == NO_CARD
    out.from_reserve = source == RESERVE
    out.from_foundation = source == FOUNDATION
    out.rank = rank(card) / _ACTION_SCALE.rank
    out.is_king = rank(card) == KING
    out.is_low = rank(card) <= 2
    out.count = cards_moved(move) / _ACTION_SCALE.count
    out.splits_run = source != FOUNDATION and cards_moved(move) < position.runs[source]
    out.same_suit = parent != NO_CARD and suit(parent) == suit(card)
    out.is_ready = contains(ready, card)
    out.children_left = relatives.not_up[unsigned(key - 1)] / _ACTION_SCALE.children_left
    out.children_near = relatives.leading[unsigned(key - 1)]
    out.parents_near = relatives.free[unsigned(key + 1)]
    out.twin_near = relatives.copies[unsigned(card)]
    out.above_higher = (rank(card) - position.foundations[suit(card), 0]) / _ACTION_SCALE.above_higher
    out.above_lower = (rank(card) - position.foundations[suit(card), 1]) / _ACTION_SCALE.above_lower


class TopCardFeatures(FeatureGroup):
    children_near: float = feature("The summed nearness of its children that lead a run.")
    rivals_near: float = feature(
        "The summed nearness of the free cards with the same children, which may include the card itself."
    )
    up_near: float = feature("1 / (its rank − the top rank of the highest foundation that still needs it).")
    children_unseen: float = feature("The number of its children in the stock.", scale=4)
    parents_unseen: float = feature("The number of its parents in the stock.", scale=4)


_TOP_SCALE = scales_of(TopCardFeatures)


@inline
def describe_top_card(
    rules: CompiledRules, position: Position, relatives: Relatives, card: int, out: TopCardFeatures
) -> None:
    """Describe `card` as it lies in `position`. For `NO_CARD`, nothing is written."""
    if card == NO_CARD:
        return
    key = key_of(rules, card)
    higher_top = position.foundations[unsigned(suit(card)), 0]
    lower_top = position.foundations[unsigned(suit(card)), 1]
    foundation_top = higher_top if rank(card) > higher_top else lower_top
    out.children_near = relatives.leading[unsigned(key - 1)]
    out.rivals_near = relatives.free[unsigned(key)]
    out.up_near = nearness(max(rank(card) - foundation_top - 1, 0))
    out.children_unseen = relatives.unseen[unsigned(key - 1)] / _TOP_SCALE.children_unseen
    out.parents_unseen = relatives.unseen[unsigned(key + 1)] / _TOP_SCALE.parents_unseen
