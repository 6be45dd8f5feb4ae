"""Applying moves to a position. The caller must have checked that they are legal."""

import numpy as np

from .cards import NO_CARD, rank, suit
from .compiler import inline, kernel
from .compiler.intrinsics import copy_bytes, fill_bytes, unsigned
from .deals import Cards
from .legality import NO_KEY, build_key
from .moves import COLUMNS, DEAL, FOUNDATION, PILES, RESERVE, detail_of, source_of, target_of
from .position import PileTops, Position, card_at, card_hash, hashes_after, height
from .rules import CompiledRules


@inline
def _update_top(rules: CompiledRules, position: Position, pile: int) -> None:
    """Recompute a pile's top card, that card's build key, and the length of the top run."""
    bottom = position.starts[unsigned(pile)]
    index = position.starts[unsigned(pile + 1)] - 1
    card = card_at(position, pile, 0)
    top_key = NO_KEY if card == NO_CARD else build_key(rules, card)
    run = 0 if card == NO_CARD else 1
    while index - run >= bottom and build_key(rules, position.cards[unsigned(index - run)]) == top_key + run:
        run += 1
    position.tops[pile] = card
    position.top_keys[pile] = top_key
    position.runs[pile] = run


@kernel
def refresh(rules: CompiledRules, position: Position) -> None:
    """Recompute the derived fields of a position whose cards were set directly."""
    for pile in range(PILES):
        _update_top(rules, position, pile)
        digest = np.uint64(0)
        for level in range(height(position, pile)):
            digest ^= card_hash(level, position.cards[position.starts[pile] + level])
        position.hashes[pile] = digest


@inline
def _shift_card(position: Position, origin: int, destination: int) -> None:
    """Move one card to another index of `position.cards`, and shift the cards in between by one."""
    card = position.cards[unsigned(origin)]
    first = min(origin, destination)
    upward = origin < destination
    old_start = first + 1 if upward else first
    new_start = first if upward else first + 1
    copy_bytes(position.cards, old_start, position.cards, new_start, abs(destination - origin))
    position.cards[unsigned(destination)] = card


@inline
def _transfer(position: Position, source: int, target: int, count: int) -> None:
    """Move cards from the top of one pile to the top of another.

    For `FOUNDATION`, the cards come from or go to the unused end of `position.cards`.
    """
    starts = position.starts
    origin = starts[PILES] if source == FOUNDATION else starts[source + 1] - count
    destination = starts[min(target, RESERVE) + 1]
    destination -= source < target  # A card that leaves an earlier pile shifts the target down by one.
    for moved in range(count):
        offset = moved if source > target else 0  # The cards already moved shift both indices.
        _shift_card(position, origin + offset, destination + offset)
    for pile in range(1, PILES + 1):  # The piles after the target start later, and after the source earlier.
        starts[pile] += count * ((pile > target) - (pile > source))


@inline
def put_on_foundation(position: PileTops, card: int) -> None:
    """Put a card on the higher of its suit's two foundations if it fits there, and otherwise on the lower."""
    higher = position.foundations[suit(card), 0] == rank(card) - 1
    position.foundations[suit(card), 0 if higher else 1] += 1


@inline
def take_from_foundation(position: PileTops, card: int) -> None:
    """Take a card from the lower foundation of its suit if it is on top there, or else from the higher."""
    lower = position.foundations[suit(card), 1] == rank(card)
    position.foundations[suit(card), 1 if lower else 0] -= 1


@inline
def move_cards(rules: CompiledRules, position: Position, move: int) -> None:
    """Apply a legal move that does not deal a row."""
    source = source_of(move)
    target = target_of(move)
    count = detail_of(move)
    source_hash, target_hash = hashes_after(position, move)
    if source == FOUNDATION:
        card = detail_of(move)
        count = 1
        take_from_foundation(position, card)
        position.cards[position.starts[PILES]] = card
    else:
        card = position.tops[source]
    _transfer(position, source, target, count)
    if target == FOUNDATION:
        put_on_foundation(position, card)
        position.cards[position.starts[PILES]] = NO_CARD
        position.last_up = card
    else:
        position.hashes[target] = target_hash
        position.runs[target] = position.runs[target] + count
        position.tops[target] = card
        position.top_keys[target] = build_key(rules, card)
    if source != FOUNDATION:
        position.hashes[source] = source_hash
        _update_top(rules, position, source)


@kernel
def deal_row(rules: CompiledRules, position: Position, deck: Cards) -> None:
    """Deal one card onto every column. The stock is the last `stock_size` cards of the deck."""
    cards = position.cards
    starts = position.starts
    row = rules.deck_size - position.stock_size
    for pile in range(RESERVE, 0, -1):  # Shift the last pile first, so that no card is overwritten.
        if height(position, pile):
            copy_bytes(cards, starts[pile], cards, starts[pile] + pile, height(position, pile))
    for column in range(COLUMNS):
        card = deck[unsigned(row + column)]
        built = build_key(rules, card) + 1 == position.top_keys[column]
        position.runs[column] = position.runs[column] * built + 1
        position.tops[column] = card
        position.top_keys[column] = build_key(rules, card)
        position.hashes[column] ^= card_hash(height(position, column), card)
        cards[unsigned(starts[column + 1] + column)] = card
    for pile in range(1, PILES + 1):
        starts[pile] += min(pile, COLUMNS)
    position.stock_size -= COLUMNS


@inline
def play(rules: CompiledRules, position: Position, deck: Cards, move: int) -> None:
    """Apply a legal move."""
    if move == DEAL:
        deal_row(rules, position, deck)
    else:
        move_cards(rules, position, move)


@kernel
def lay_out(rules: CompiledRules, position: Position, deck: Cards) -> None:
    """Clear the position and deal the opening rows."""
    fill_bytes(position.cards, NO_CARD)
    fill_bytes(position.starts, 0)
    fill_bytes(position.foundations, 0)
    fill_bytes(position.runs, 0)
    fill_bytes(position.tops, NO_CARD)
    fill_bytes(position.top_keys, NO_KEY)
    fill_bytes(position.hashes, 0)
    position.stock_size = rules.deck_size
    position.last_up = NO_CARD
    for _ in range(rules.opening_rows):
        deal_row(rules, position, deck)
