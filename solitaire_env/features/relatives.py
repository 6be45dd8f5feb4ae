"""Where a card's children, parents and twin are. One pass over a position answers for all of its cards."""

import numpy as np

from ..engine.cards import NO_CARD, PACK_SIZE, SUITS, card_of, rank, suit
from ..engine.compiled_rules import CompiledRules
from ..engine.compiler import inline, member
from ..engine.compiler.intrinsics import unsigned
from ..engine.legality import BUILD_KEYS, build_key, builds_on
from ..engine.moves import PILES
from ..engine.position import Position, Small, card_at, height
from .measures import Floats, nearness


class Relatives:
    """Sums of 1 / (1 + depth) over cards on the table, and counts of those in the stock."""

    loose: Floats = member(np.float32, BUILD_KEYS)  # by build key, the cards not built on a parent
    free: Floats = member(np.float32, BUILD_KEYS)  # and those with no child built on them
    copies: Floats = member(np.float32, PACK_SIZE + 1)  # by card
    unseen: Small = member(np.int8, BUILD_KEYS)  # by build key


@inline
def find_relatives(rules: CompiledRules, position: Position, relatives: Relatives) -> None:
    relatives.loose.fill(0)
    relatives.free.fill(0)
    relatives.copies.fill(0)
    relatives.unseen.fill(0)
    for card in range(1, len(SUITS) * rules.ranks + 1):
        tops = position.foundations[unsigned(suit(card))]
        relatives.unseen[unsigned(build_key(rules, card))] += (tops[0] < rank(card)) + (tops[1] < rank(card))
    for pile in range(PILES):
        free, card = True, position.tops[pile]
        for depth in range(height(position, pile)):
            beneath, key = card_at(position, pile, depth + 1), unsigned(build_key(rules, card))
            loose = not builds_on(rules, card, beneath)
            relatives.loose[key] += loose * nearness(depth)
            relatives.free[key] += free * nearness(depth)
            relatives.copies[unsigned(card)] += nearness(depth)
            relatives.unseen[key] -= 1
            free, card = loose, beneath


@inline
def describe_moving_card(
    rules: CompiledRules, position: Position, relatives: Relatives, card: int, out: Floats
) -> None:
    """Who could still be built on `card`, and where its twin and the parents that it could go on are."""
    children = 0
    for other_suit in range(len(SUITS)):
        child, tops = card_of(rank(card) - 1, other_suit), position.foundations[other_suit]
        children += builds_on(rules, child, card) * ((tops[0] < rank(child)) + (tops[1] < rank(child)))
    out[0] = children / 4
    out[1] = relatives.loose[unsigned(build_key(rules, card) - 1)]
    out[2] = relatives.free[unsigned(build_key(rules, card) + 1)]
    out[3] = relatives.copies[unsigned(card)]
    out[4] = (rank(card) - position.foundations[suit(card), 0]) / 6
    out[5] = (rank(card) - position.foundations[suit(card), 1]) / 6


@inline
def describe_top_card(
    rules: CompiledRules, position: Position, relatives: Relatives, card: int, out: Floats
) -> None:
    """Who waits for a card on top of a pile, who else could take them, and how soon it could go up."""
    if card == NO_CARD:
        return
    key, tops = build_key(rules, card), position.foundations[unsigned(suit(card))]
    out[0] = relatives.loose[unsigned(key - 1)]
    out[1] = relatives.free[unsigned(key)]
    out[2] = nearness(max(rank(card) - tops[unsigned(rank(card) <= tops[0])] - 1, 0))
    out[3] = relatives.unseen[unsigned(key - 1)] / 4
    out[4] = relatives.unseen[unsigned(key + 1)] / 4
