"""A position: all that lies face up. The stock's order is kept apart, so a position cannot reveal it.

The piles lie end to end in one array, bottom card first, which keeps a position small enough to copy:

    cards   [ column 0 | column 1 | ... | column 7 | reserve | 0 0 0 ... ]
    starts    ^0         ^1               ^7         ^8        ^9
"""

import hashlib
from typing import Any, TypeAlias

import numpy as np

from ._cards import MAX_CARDS, NO_CARD, is_red, rank, suit
from ._deals import Cards
from ._jit import inline, kernel
from ._machine import copy_bytes, unsigned
from ._moves import COLUMNS, DEAL, FOUNDATION, PILES, RESERVE, detail_of, source_of, target_of
from ._random import mix
from ._rulebook import Rulebook

POSITION = np.dtype(
    [
        ("cards", np.int8, MAX_CARDS),
        ("starts", np.int8, PILES + 1),
        ("foundations", np.int8, (4, 2)),  # each suit's two top ranks, the higher first
        ("stock_size", np.int8),
        ("last_up", np.int8),  # the card that last went to a foundation, for drawings to mark
        # Derived from the fields above, and kept up to date by every move:
        ("runs", np.int8, PILES),  # the length of the run on top of each pile
        ("tops", np.int8, PILES),  # each pile's top card
        ("rungs", np.int8, PILES),  # the rung of each pile's top card
        ("hashes", np.uint64, PILES),  # each pile's cards, hashed with their heights
    ],
    align=True,
)
Position: TypeAlias = Any
"""A record of dtype `POSITION`."""

_RANDOM = np.frombuffer(hashlib.shake_128(b"card at level").digest(8 * 2 * MAX_CARDS), "<u8") | np.uint64(1)
_PILE_SALT = np.uint64(0x2545F4914F6CDD1D)

NO_RUNG = -64
"""The rung of an empty pile, out of reach of every card's."""


@inline
def _card_hash(level: int, card: int) -> np.uint64:
    return np.uint64(_RANDOM[unsigned(level)] * _RANDOM[unsigned(MAX_CARDS + card)])


@inline
def height(position: Position, pile: int) -> int:
    return int(position.starts[unsigned(pile + 1)] - position.starts[unsigned(pile)])


@inline
def card_at(position: Position, pile: int, depth: int) -> int:
    """The card of `pile` that has `depth` cards on it, or `NO_CARD` if the pile is too short."""
    index = position.starts[unsigned(pile + 1)] - 1 - depth
    return int(position.cards[unsigned(index)]) if index >= position.starts[unsigned(pile)] else NO_CARD


@inline
def foundation_cards(rules: Rulebook, position: Position) -> int:
    return int(8 * rules.ranks - position.starts[PILES] - position.stock_size)


@inline
def is_won(position: Position) -> bool:
    return bool(position.starts[PILES] == 0 and position.stock_size == 0)


@inline
def rung(rules: Rulebook, card: int) -> int:
    """A card's place on the ladder that runs descend: it builds on the cards one rung higher.

    With alternate colours there are two ladders, one from the black Aces up and one from the red.
    """
    second_ladder = (rank(card) + is_red(card)) & rules.alternate_colours
    return int(rank(card) + 32 * second_ladder)


@inline
def builds_on(rules: Rulebook, card: int, parent: int) -> bool:
    """Whether `card` may be placed on `parent` in the tableau."""
    return rung(rules, card) + 1 == rung(rules, parent)


@inline
def _measure_top(rules: Rulebook, position: Position, pile: int) -> None:
    """Work out a pile's top card, with its rung and run."""
    bottom, index = position.starts[unsigned(pile)], position.starts[unsigned(pile + 1)] - 1
    card = card_at(position, pile, 0)
    first = NO_RUNG if card == NO_CARD else rung(rules, card)
    run = 0 if card == NO_CARD else 1
    while index - run >= bottom and rung(rules, position.cards[unsigned(index - run)]) == first + run:
        run += 1
    position.tops[pile], position.rungs[pile], position.runs[pile] = card, first, run


@kernel
def refresh(rules: Rulebook, position: Position) -> None:
    """Work out the derived fields after the cards were laid out."""
    for pile in range(PILES):
        _measure_top(rules, position, pile)
        digest = np.uint64(0)
        for level in range(height(position, pile)):
            digest ^= _card_hash(level, position.cards[position.starts[pile] + level])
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
    """The hashes that the source and target piles would have after `move`. A foundation's means nothing."""
    source, target, count = source_of(move), target_of(move), detail_of(move)
    left, landed = (
        position.hashes[unsigned(min(source, RESERVE))],
        position.hashes[unsigned(min(target, RESERVE))],
    )
    new_level = height(position, target) if target != FOUNDATION else 0
    if source == FOUNDATION:
        return left, landed ^ _card_hash(new_level, detail_of(move))
    old_level = height(position, source) - count
    first = position.starts[source] + old_level
    for offset in range(count):
        card = position.cards[unsigned(first + offset)]
        left ^= _card_hash(old_level + offset, card)
        landed ^= _card_hash(new_level + offset, card)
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
    card = position.cards[unsigned(origin)]
    first, upward = min(origin, destination), origin < destination
    copy_bytes(position.cards, first + upward, position.cards, first + 1 - upward, abs(destination - origin))
    position.cards[unsigned(destination)] = card


@inline
def _transfer(position: Position, source: int, target: int, count: int) -> None:
    """Move cards from the top of one pile to the top of another. `FOUNDATION` is the unused end."""
    starts = position.starts
    origin = starts[PILES] if source == FOUNDATION else starts[source + 1] - count
    destination = starts[min(target, RESERVE) + 1] - (source < target)
    for moved in range(count):
        passed = moved if source > target else 0  # cards that already went ahead
        _shift_card(position, origin + passed, destination + passed)
    for pile in range(1, PILES + 1):
        starts[pile] += count * ((pile > target) - (pile > source))


@inline
def move_cards(rules: Rulebook, position: Position, move: int) -> None:
    """Carry out a legal move other than the deal."""
    source, target, count = source_of(move), target_of(move), detail_of(move)
    left, landed = hashes_after(position, move)
    if source == FOUNDATION:
        card, count = detail_of(move), 1
        lower = position.foundations[suit(card), 1] == rank(card)
        position.foundations[suit(card), 1 if lower else 0] -= 1
        position.cards[position.starts[PILES]] = card
    else:
        card = position.tops[source]
    _transfer(position, source, target, count)
    if target == FOUNDATION:
        higher = position.foundations[suit(card), 0] == rank(card) - 1
        position.foundations[suit(card), 0 if higher else 1] += 1
        position.cards[position.starts[PILES]], position.last_up = NO_CARD, card
    else:
        position.hashes[target] = landed
        position.runs[target] += count
        position.tops[target], position.rungs[target] = card, rung(rules, card)
    if source != FOUNDATION:
        position.hashes[source] = left
        _measure_top(rules, position, source)


@kernel
def deal_row(rules: Rulebook, position: Position, deck: Cards) -> None:
    """Deal one card onto every column. The stock is the last `stock_size` cards of the deck."""
    cards, starts = position.cards, position.starts
    row = 8 * rules.ranks - position.stock_size
    for pile in range(RESERVE, -1, -1):  # from the far end, so that no card is overwritten
        end = starts[pile + 1]
        if pile < COLUMNS:
            card = deck[unsigned(row + pile)]
            built = rung(rules, card) + 1 == position.rungs[pile]
            position.runs[pile] = position.runs[pile] + 1 if built else 1
            position.tops[pile], position.rungs[pile] = card, rung(rules, card)
            position.hashes[pile] ^= _card_hash(height(position, pile), card)
            cards[unsigned(end + pile)] = card
        copy_bytes(cards, starts[pile], cards, starts[pile] + pile, end - starts[pile])
        starts[pile + 1] += min(pile + 1, COLUMNS)
    position.stock_size -= COLUMNS


@inline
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
    position.tops.fill(NO_CARD)
    position.rungs.fill(NO_RUNG)
    position.hashes.fill(0)
    position.stock_size, position.last_up = 8 * rules.ranks, NO_CARD
    for _ in range(rules.opening_rows):
        deal_row(rules, position, deck)
