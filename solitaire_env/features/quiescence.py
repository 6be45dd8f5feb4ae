"""The quiet position: the result of playing forward moves in a fixed order until none is left.

This is a single line of play. It does not backtrack and does not deal from the stock.
"""

from ..engine.compiled_rules import CompiledRules
from ..engine.compiler import inline, kernel
from ..engine.compiler.intrinsics import bytes_within, lowest_bit
from ..engine.legality import BUILD_KEYS, ready_cards
from ..engine.moves import DEAL, FOUNDATION, MAX_RUN, PILES, RESERVE, move_of
from ..engine.play import move_cards
from ..engine.position import Position
from .card_sets import column_top_keys, contains
from .moves import longest_movable, top_run_targets

LONGEST_LINE = 16


@kernel
def play_until_quiet(rules: CompiledRules, position: Position, last_pile: int) -> int:
    """Play at most `LONGEST_LINE` forward moves in `position`, and return their number.

    A move from `last_pile` is played only when no other pile has one.
    """
    for played in range(LONGEST_LINE):
        move = _next_move(rules, position, last_pile)
        if move == DEAL:
            return played
        move_cards(rules, position, move)
    return LONGEST_LINE


@inline
def _next_move(rules: CompiledRules, position: Position, last_pile: int) -> int:
    """The leftmost move of a whole run onto a card, or else to a foundation, or `DEAL` if none exists."""
    other_piles = ~(1 << last_pile)
    onto_card = _piles_with_move_onto_card(rules, position)
    if onto_card & other_piles:
        return _move_onto_card(position, lowest_bit(onto_card & other_piles))
    to_foundation = _piles_with_move_to_foundation(position)
    if to_foundation & other_piles:
        return move_of(lowest_bit(to_foundation & other_piles), FOUNDATION, 1)
    if onto_card:
        return _move_onto_card(position, last_pile)
    if to_foundation:
        return move_of(last_pile, FOUNDATION, 1)
    return DEAL


@inline
def _piles_with_move_onto_card(rules: CompiledRules, position: Position) -> int:
    """The set of piles whose whole top run could move onto a card, at once or one card at a time."""
    top_keys = column_top_keys(position, RESERVE)
    piles = 0
    for pile in range(PILES):
        parent_key = (position.top_keys[pile] + position.runs[pile]) & (BUILD_KEYS - 1)
        piles |= contains(top_keys, parent_key) << pile
    longest = min(longest_movable(rules, position), MAX_RUN)
    columns_with_longer_runs = bytes_within(position.runs, longest + 1, MAX_RUN)
    return piles & ~columns_with_longer_runs


@inline
def _piles_with_move_to_foundation(position: Position) -> int:
    """The set of piles whose top card is ready."""
    ready = ready_cards(position)
    piles = 0
    for pile in range(PILES):
        piles |= contains(ready, position.tops[pile]) << pile
    return piles


@inline
def _move_onto_card(position: Position, source: int) -> int:
    """The move of the whole top run of `source` onto the leftmost column that accepts it."""
    return move_of(source, lowest_bit(top_run_targets(position, source)), position.runs[source])
