"""Hashes of positions, which can be worked out for a move without playing it.

Each card is hashed with its height. A sum over pairs of neighbours would confuse positions of two packs.
"""

import hashlib

import numpy as np

from ._cards import MAX_CARDS
from ._jit import inline
from ._machine import unsigned
from ._moves import FOUNDATION, PILES, RESERVE, detail_of, source_of, target_of
from ._position import Position, height
from ._random import mix

_RANDOM = np.frombuffer(hashlib.shake_128(b"card at level").digest(8 * 2 * MAX_CARDS), "<u8") | np.uint64(1)
_PILE_SALT = np.uint64(0x2545F4914F6CDD1D)


@inline
def card_hash(level: int, card: int) -> np.uint64:
    return np.uint64(_RANDOM[unsigned(level)] * _RANDOM[unsigned(MAX_CARDS + card)])


@inline
def _pile_key(digest: np.uint64, pile: int, ordered: bool) -> np.uint64:
    salt = np.uint64(pile + 1 if ordered or pile == RESERVE else 0)
    return mix(digest + salt * _PILE_SALT)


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
    source, target, count = source_of(move), target_of(move), detail_of(move)
    left = position.hashes[unsigned(min(source, RESERVE))]
    landed = position.hashes[unsigned(min(target, RESERVE))]
    new_level = height(position, target) if target != FOUNDATION else 0
    if source == FOUNDATION:
        return left, landed ^ card_hash(new_level, detail_of(move))
    old_level = height(position, source) - count
    first = position.starts[source] + old_level
    for offset in range(count):
        card = position.cards[unsigned(first + offset)]
        left ^= card_hash(old_level + offset, card)
        landed ^= card_hash(new_level + offset, card)
    return left, landed


@inline
def key_after(position: Position, key: np.uint64, move: int, ordered: bool) -> np.uint64:
    """What the position's `key` would be after `move`, which is not the deal."""
    source, target = source_of(move), target_of(move)
    left, landed = hashes_after(position, move)
    if source != FOUNDATION:
        key += _pile_key(left, source, ordered) - _pile_key(position.hashes[source], source, ordered)
    if target != FOUNDATION:
        key += _pile_key(landed, target, ordered) - _pile_key(position.hashes[target], target, ordered)
    return key
