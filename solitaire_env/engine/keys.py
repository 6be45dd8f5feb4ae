"""Hashes of positions. The hash after a move can be computed without playing the move.

Each card is hashed with its height in the pile. A sum over pairs of adjacent cards would give collisions,
because two packs contain every card twice.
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
    """Mix a pile's hash non-linearly, so that moving cards between piles changes the sum of the keys."""
    salt = np.uint64(pile + 1 if ordered or pile == RESERVE else 0)
    product = np.uint64((digest + salt) * GAMMA)
    return product ^ product >> np.uint64(32)


@inline
def position_key(position: Position, ordered: bool) -> np.uint64:
    """A hash that distinguishes positions with the same stock. Column order counts only if `ordered`.

    The foundations are not hashed, because they hold exactly the cards that are in no pile and not in the
    stock.
    """
    key = np.uint64(0)
    for pile in range(PILES):
        key += _pile_key(position.hashes[pile], pile, ordered)
    return key


@inline
def hashes_after(position: Position, move: int) -> tuple[np.uint64, np.uint64]:
    """The hashes of the source and target piles after `move`. The hash for a foundation is undefined."""
    source, target = min(source_of(move), RESERVE), min(target_of(move), RESERVE)
    is_take_back = source_of(move) == FOUNDATION
    count = 1 if is_take_back else detail_of(move)
    old_level = max(height(position, source) - count, 0)
    new_level = height(position, target) * (target_of(move) != FOUNDATION)
    first = (position.starts[unsigned(source)] + old_level) * (not is_take_back)
    first_card = position.cards[unsigned(first)]
    first_card = detail_of(move) if is_take_back else first_card
    source_hash = position.hashes[unsigned(source)] ^ card_hash(old_level, first_card)
    target_hash = position.hashes[unsigned(target)] ^ card_hash(new_level, first_card)
    for offset in range(1, count):
        card = position.cards[unsigned(first + offset)]
        if card == NO_CARD:  # This is never true. It stops LLVM from vectorising this short loop.
            break
        source_hash ^= card_hash(old_level + offset, card)
        target_hash ^= card_hash(new_level + offset, card)
    return source_hash, target_hash


@inline
def _key_change(position: Position, pile: int, digest: np.uint64, ordered: bool) -> np.uint64:
    """The change in the position's key when `pile` gets the hash `digest`. It is 0 for a foundation."""
    old = position.hashes[unsigned(min(pile, RESERVE))]
    return (_pile_key(digest, pile, ordered) - _pile_key(old, pile, ordered)) * np.uint64(pile != FOUNDATION)


@inline
def key_after(position: Position, key: np.uint64, move: int, ordered: bool) -> np.uint64:
    """The position's key after `move`, given its current `key`. The move must not deal a row."""
    source_hash, target_hash = hashes_after(position, move)
    key += _key_change(position, source_of(move), source_hash, ordered)
    return key + _key_change(position, target_of(move), target_hash, ordered)
