"""Where the children, parents and copies of every card are. One pass over a position serves all its moves.

A child of a card is a card that may be built on it. A card in a pile is free if no card is built on it.
"""

import numpy as np

from ..engine.cards import PACK_SIZE, SUITS, rank, suit
from ..engine.compiled_rules import CompiledRules
from ..engine.compiler import inline, member
from ..engine.compiler.intrinsics import unsigned
from ..engine.legality import BUILD_KEYS
from ..engine.moves import PILES
from ..engine.position import Position, Small, card_at, height
from .arrays import Floats, clear
from .key_table import key_of
from .nearness import nearness, nearness_if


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
def find_relatives(rules: CompiledRules, position: Position, relatives: Relatives) -> None:
    clear(relatives.leading)
    clear(relatives.free)
    clear(relatives.copies)
    clear(relatives.not_up)
    for card in range(1, len(SUITS) * rules.ranks + 1):
        tops = position.foundations[unsigned(suit(card))]
        relatives.not_up[unsigned(key_of(rules, card))] += (tops[0] < rank(card)) + (tops[1] < rank(card))
    for key in range(BUILD_KEYS):
        relatives.unseen[key] = relatives.not_up[key]
    for pile in range(PILES):
        card = card_at(position, pile, 0)
        is_free = True
        for depth in range(height(position, pile)):
            card_beneath = card_at(position, pile, depth + 1)
            key = key_of(rules, card)
            leads_run = key + 1 != key_of(rules, card_beneath)
            relatives.leading[unsigned(key)] += nearness_if(leads_run, depth)
            relatives.free[unsigned(key)] += nearness_if(is_free, depth)
            relatives.copies[unsigned(card)] += nearness(depth)
            relatives.unseen[unsigned(key)] -= 1
            card = card_beneath
            is_free = leads_run
