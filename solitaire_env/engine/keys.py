"""Hashes of positions, which can be worked out for a move without playing it.

Each card is hashed with its height. A sum over pairs of neighbours would confuse positions of two packs.
"""

import hashlib

import numpy as np

from .cards import MAX_CARDS, NO_CARD
from .compiler import inline
from .compiler.intrinsics import unsigned
from .moves import FOUNDATION, PILES, RESERVE, detail_of, source_of, target_of
from .position import Position, height
from .random import GAMMA

_RANDOM = np.frombuffer(hashlib.shake_128(b"card at level").digest(8 * 2 * MAX_CARDS), "<u8") | np.uint64(1)


@inline
def card_hash(level: int, card: int) -> np.uint64:
    return np.uint64(_RANDOM[unsigned(level)] * _RANDOM[unsigned(MAX_CARDS + card)])


@inline
def _pile_key(digest: np.uint64, pile: int, ordered: bool) -> np.uint64:
    """A pile's hash, scrambled so that cards cannot change piles and leave the sum of the keys as it was."""
    salt = np.uint64(pile + 1 if ordered or pile == RESERVE else 0)
    product = np.uint64((digest + salt) * GAMMA)
    return product ^ product >> np.uint64(32)


@inline
def position_key(position: Position, ordered: bool) -> np.uint64:
    """A hash that tells apart positions with the same stock. Column order counts only if `ordered`.

    The foundations need no part in it: they hold whatever is neither here nor in the stock.
    """
    key = np.uint64(0)
    for pile in range(PILES):
        key += _pile_key(position.hashes[pile], pile, ordered)
    return key


@inline
def hashes_after(position: Position, move: int) -> tuple[np.uint64, np.uint64]:
    """The hashes that the source and target piles would have after `move`. A foundation's means nothing."""
    source, target = min(source_of(move), RESERVE), min(target_of(move), RESERVE)
    comes_back = source_of(move) == FOUNDATION
    count = 1 if comes_back else detail_of(move)
    old_level = max(height(position, source) - count, 0)
    new_level = height(position, target) * (target_of(move) != FOUNDATION)
    first = (position.starts[unsigned(source)] + old_level) * (not comes_back)
    lead = position.cards[unsigned(first)]
    lead = detail_of(move) if comes_back else lead
    left = position.hashes[unsigned(source)] ^ card_hash(old_level, lead)
    landed = position.hashes[unsigned(target)] ^ card_hash(new_level, lead)
    for offset in range(1, count):
        card = position.cards[unsigned(first + offset)]
        if card == NO_CARD:  # never so, but it stops the compiler from vectorising this short loop
            break
        left ^= card_hash(old_level + offset, card)
        landed ^= card_hash(new_level + offset, card)
    return left, landed


@inline
def _key_change(position: Position, pile: int, digest: np.uint64, ordered: bool) -> np.uint64:
    old = position.hashes[unsigned(min(pile, RESERVE))]
    return (_pile_key(digest, pile, ordered) - _pile_key(old, pile, ordered)) * np.uint64(pile != FOUNDATION)


@inline
def key_after(position: Position, key: np.uint64, move: int, ordered: bool) -> np.uint64:
    """What the position's `key` would be after `move`, which is not the deal."""
    left, landed = hashes_after(position, move)
    key += _key_change(position, source_of(move), left, ordered)
    return key + _key_change(position, target_of(move), landed, ordered)
