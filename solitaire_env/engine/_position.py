"""A position: all that lies face up. The stock's order is kept apart, so a position cannot reveal it.

The piles lie end to end in one array, bottom card first, which keeps a position small enough to copy:

    cards   [ column 0 | column 1 | ... | column 7 | reserve | 0 0 0 ... ]
    starts    ^0         ^1               ^7         ^8        ^9
"""

import hashlib
from typing import Any, TypeAlias

import numpy as np

from ._cards import MAX_CARDS, NO_CARD, PACK_SIZE, is_red, rank, suit
from ._deals import Cards
from ._jit import inline, kernel
from ._moves import COLUMNS, DEAL, FOUNDATION, PILES, RESERVE, detail_of, source_of, target_of
from ._random import mix
from ._rulebook import Rulebook

POSITION = np.dtype(
    [
        ("cards", np.int8, MAX_CARDS),
        ("starts", np.int8, PILES + 1),
        ("foundations", np.int8, (4, 2)),  # each suit's two top ranks, the higher first
        ("stock_size", np.int8),
        # Derived from the fields above, and kept up to date by every move:
        ("runs", np.int8, PILES),  # the length of the run on top of each pile
        ("hashes", np.uint64, PILES),  # each pile's cards, hashed with their heights
    ],
    align=True,
)
Position: TypeAlias = Any
"""A record of dtype `POSITION`."""

_CARD_HASHES = np.frombuffer(
    hashlib.shake_128(b"card at height").digest(8 * MAX_CARDS * (PACK_SIZE + 1)), "<u8"
).reshape(MAX_CARDS, PACK_SIZE + 1)
_PILE_SALT = np.uint64(0x2545F4914F6CDD1D)


@inline
def height(position: Position, pile: int) -> int:
    return int(position.starts[pile + 1] - position.starts[pile])


@inline
def card_at(position: Position, pile: int, depth: int) -> int:
    """The card of `pile` that has `depth` cards on it, or `NO_CARD` if the pile is too short."""
    index = position.starts[pile + 1] - 1 - depth
    return int(position.cards[index]) if index >= position.starts[pile] else NO_CARD


@inline
def top(position: Position, pile: int) -> int:
    return card_at(position, pile, 0)


@inline
def foundation_cards(rules: Rulebook, position: Position) -> int:
    return int(8 * rules.ranks - position.starts[PILES] - position.stock_size)


@inline
def is_won(position: Position) -> bool:
    return bool(position.starts[PILES] == 0 and position.stock_size == 0)


@inline
def builds_on(rules: Rulebook, card: int, parent: int) -> bool:
    """Whether `card` may be placed on `parent` in the tableau."""
    colours_fit = (is_red(card) != is_red(parent)) | (not rules.alternate_colours)
    return (rank(card) + 1 == rank(parent)) & colours_fit


@inline
def measure_run(rules: Rulebook, position: Position, pile: int) -> int:
    bottom, end = position.starts[pile], position.starts[pile + 1]
    if bottom == end:
        return 0
    base = end - 1
    while base > bottom and builds_on(rules, position.cards[base], position.cards[base - 1]):
        base -= 1
    return int(end - base)


@kernel
def refresh(rules: Rulebook, position: Position) -> None:
    """Work out the derived fields after the cards were laid out."""
    for pile in range(PILES):
        position.runs[pile] = measure_run(rules, position, pile)
        digest = np.uint64(0)
        for level in range(height(position, pile)):
            digest ^= _CARD_HASHES[level, position.cards[position.starts[pile] + level]]
        position.hashes[pile] = digest


@inline
def pile_key(digest: np.uint64, pile: int, ordered: bool) -> np.uint64:
    salt = np.uint64(pile + 1 if ordered or pile == RESERVE else 0)
    return mix(digest + salt * _PILE_SALT)


@inline
def position_key(position: Position, ordered: bool) -> np.uint64:
    """A hash that tells apart positions with the same stock. Column order counts only if `ordered`.

    The foundations need no part in it: they hold whatever is neither here nor in the stock.
    """
    key = np.uint64(0)
    for pile in range(PILES):
        key += pile_key(position.hashes[pile], pile, ordered)
    return key


@inline
def hashes_after(position: Position, move: int) -> tuple[np.uint64, np.uint64]:
    """The hashes that the source and target piles would have after `move`; 0 for a foundation."""
    source, target, count = source_of(move), target_of(move), detail_of(move)
    if source == FOUNDATION:
        return np.uint64(0), position.hashes[target] ^ _CARD_HASHES[height(position, target), detail_of(move)]
    left, landed = position.hashes[source], np.uint64(0)
    first = position.starts[source + 1] - count
    if target != FOUNDATION:
        landed = position.hashes[target]
        for offset in range(count):
            landed ^= _CARD_HASHES[height(position, target) + offset, position.cards[first + offset]]
    for index in range(first, first + count):
        left ^= _CARD_HASHES[index - position.starts[source], position.cards[index]]
    return left, landed


@inline
def key_after(position: Position, key: np.uint64, move: int, ordered: bool) -> np.uint64:
    """What the position's `key` would be after `move`, which is not the deal."""
    source, target = source_of(move), target_of(move)
    left, landed = hashes_after(position, move)
    if source != FOUNDATION:
        key += pile_key(left, source, ordered) - pile_key(position.hashes[source], source, ordered)
    if target != FOUNDATION:
        key += pile_key(landed, target, ordered) - pile_key(position.hashes[target], target, ordered)
    return key


@inline
def _shift_card(position: Position, origin: int, destination: int) -> None:
    """Take one card out of `cards` and put it back elsewhere, closing up those between."""
    cards = position.cards
    card = cards[origin]
    for index in range(origin, destination):
        cards[np.uint64(index)] = cards[np.uint64(index + 1)]
    for index in range(origin, destination, -1):
        cards[np.uint64(index)] = cards[np.uint64(index - 1)]
    cards[destination] = card


@inline
def _transfer(position: Position, source: int, target: int, count: int) -> None:
    """Move cards from the top of one pile to the top of another. `FOUNDATION` is the unused end."""
    starts = position.starts
    for moved in range(count):
        if target == FOUNDATION:
            _shift_card(position, starts[source + 1] - 1, starts[PILES] - 1)
        elif source == FOUNDATION:
            _shift_card(position, starts[PILES], starts[target + 1])
        elif source < target:
            _shift_card(position, starts[source + 1] - count, starts[target + 1] - 1)
        else:
            _shift_card(position, starts[source + 1] - count + moved, starts[target + 1] + moved)
    for pile in range(1, PILES + 1):
        starts[pile] += count * ((pile > target) - (pile > source))


@kernel
def move_cards(rules: Rulebook, position: Position, move: int) -> None:
    """Carry out a legal move other than the deal."""
    source, target, count = source_of(move), target_of(move), detail_of(move)
    left, landed = hashes_after(position, move)
    if source == FOUNDATION:
        card, count = detail_of(move), 1
        lower = position.foundations[suit(card), 1] == rank(card)
        position.foundations[suit(card), 1 if lower else 0] -= 1
        position.cards[position.starts[PILES]] = card
    _transfer(position, source, target, count)
    if target == FOUNDATION:
        card = position.cards[position.starts[PILES]]
        higher = position.foundations[suit(card), 0] == rank(card) - 1
        position.foundations[suit(card), 0 if higher else 1] += 1
        position.cards[position.starts[PILES]] = NO_CARD
    else:
        position.hashes[target] = landed
        position.runs[target] += count
    if source != FOUNDATION:
        position.hashes[source] = left
        position.runs[source] = measure_run(rules, position, source)


@kernel
def deal_row(rules: Rulebook, position: Position, deck: Cards) -> None:
    """Deal one card onto every column. The stock is the last `stock_size` cards of the deck."""
    cards, starts = position.cards, position.starts
    row = 8 * rules.ranks - position.stock_size
    for pile in range(RESERVE, -1, -1):  # from the far end, so that no card is overwritten
        end = starts[pile + 1]
        if pile < COLUMNS:
            card = deck[row + pile]
            built = builds_on(rules, card, top(position, pile))
            position.runs[pile] = position.runs[pile] + 1 if built else 1
            position.hashes[pile] ^= _CARD_HASHES[height(position, pile), card]
            cards[end + pile] = card
        for index in range(end - 1, starts[pile] - 1, -1):
            cards[index + pile] = cards[index]
        starts[pile + 1] += min(pile + 1, COLUMNS)
    position.stock_size -= COLUMNS


@kernel
def play(rules: Rulebook, position: Position, deck: Cards, move: int) -> None:
    """Carry out a legal move."""
    if move == DEAL:
        deal_row(rules, position, deck)
    else:
        move_cards(rules, position, move)


@kernel
def lay_out(rules: Rulebook, position: Position, deck: Cards) -> None:
    """Clear the table and deal the opening rows."""
    position.cards.fill(NO_CARD)
    position.starts.fill(0)
    position.foundations.fill(0)
    position.runs.fill(0)
    position.hashes.fill(0)
    position.stock_size = 8 * rules.ranks
    for _ in range(rules.opening_rows):
        deal_row(rules, position, deck)
