"""A position: the face-up cards. The stock's order is stored separately, so a position cannot reveal it.

The piles are concatenated in one array, bottom card first, so that a position is small and fast to copy:

    cards   [ column 0 | column 1 | ... | column 7 | reserve | 0 0 0 ... ]
    starts    ^0         ^1               ^7         ^8        ^9
"""

import hashlib
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .cards import MAX_CARDS, NO_CARD, SUITS
from .compiler import dtype_of, inline, member
from .compiler.intrinsics import unsigned
from .deals import GAMMA
from .moves import FOUNDATION, PILES, RESERVE, detail_of, source_of, target_of
from .rules import CompiledRules

Small: TypeAlias = NDArray[np.int8]


class Position:
    cards: Small = member(np.int8, MAX_CARDS)
    starts: Small = member(np.int8, PILES + 1)
    foundations: Small = member(np.int8, len(SUITS), 2)  # each suit's two top ranks, the higher first
    stock_size: int = member(np.int8)
    last_up: int = member(np.int8)  # the card that last went to a foundation, which rendering highlights
    # Derived from the fields above, and kept up to date by every move:
    runs: Small = member(np.int8, PILES)  # the length of the run on top of each pile
    tops: Small = member(np.int8, PILES)  # each pile's top card
    top_keys: Small = member(np.int8, PILES)  # the build key of each pile's top card
    hashes: NDArray[np.uint64] = member(np.uint64, PILES)  # each pile's cards, hashed with their heights


POSITION = dtype_of(Position)


class PileTops(Protocol):
    """The fields of a `Position` that decide most rules. A record that has only these can stand for it."""

    foundations: Small
    stock_size: int
    runs: Small
    tops: Small
    top_keys: Small


@inline
def height(position: Position, pile: int) -> int:
    return int(position.starts[unsigned(pile + 1)] - position.starts[unsigned(pile)])


@inline
def card_at(position: Position, pile: int, depth: int) -> int:
    """The card of `pile` that has `depth` cards on it, or `NO_CARD` if the pile is too short."""
    index = position.starts[unsigned(pile + 1)] - 1 - depth
    return int(position.cards[unsigned(index)]) if index >= position.starts[unsigned(pile)] else NO_CARD


@inline
def foundation_cards(rules: CompiledRules, position: Position) -> int:
    return int(rules.deck_size - position.starts[PILES] - position.stock_size)


@inline
def is_won(position: Position) -> bool:
    return bool(position.starts[PILES] == 0 and position.stock_size == 0)


_RANDOM = np.frombuffer(hashlib.shake_128(b"card at level").digest(8 * 2 * MAX_CARDS), "<u8") | np.uint64(1)


@inline
def card_hash(level: int, card: int) -> np.uint64:
    """A card is hashed with its height. A sum over adjacent pairs would collide, as there are two packs."""
    return np.uint64(_RANDOM[unsigned(level)] * _RANDOM[unsigned(MAX_CARDS + card)])


@inline
def _pile_key(digest: np.uint64, pile: int, ordered: bool) -> np.uint64:
    """Mix a pile's hash non-linearly, so that moving cards between piles changes the sum of the keys."""
    place_matters = ordered or pile == RESERVE
    salt = np.uint64(pile + 1 if place_matters else 0)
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
    """The hashes of the source and target piles after `move`. The hash for a foundation is undefined.

    To avoid branches, a foundation is treated as the reserve, and its indices are multiplied by 0.
    """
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
    """The key after `move`, from the current `key` and without playing it. It must not deal a row."""
    source_hash, target_hash = hashes_after(position, move)
    key += _key_change(position, source_of(move), source_hash, ordered)
    return key + _key_change(position, target_of(move), target_hash, ordered)
