"""Questions about moves that several features ask."""

from ..engine.cards import NO_CARD
from ..engine.compiled_rules import CompiledRules
from ..engine.compiler import Records, inline
from ..engine.compiler.intrinsics import count_bits
from ..engine.legality import columns_taking, empty_columns, reserve_is_open
from ..engine.moves import DEAL, FOUNDATION, detail_of, source_of
from ..engine.play import move_cards
from ..engine.position import Position, card_at


@inline
def leading_card(position: Position, move: int) -> int:
    """The highest card that moves, or `NO_CARD` for the move that deals a row."""
    source = source_of(move)
    if source < FOUNDATION:
        return card_at(position, source, detail_of(move) - 1)
    return detail_of(move) if source == FOUNDATION else NO_CARD


@inline
def cards_moved(move: int) -> int:
    """The number of cards that move, for any move except the one that deals a row."""
    return 1 if source_of(move) == FOUNDATION else detail_of(move)


@inline
def position_after(rules: CompiledRules, position: Position, move: int, scratch: Records) -> Position:
    """The position after `move`, stored in `scratch`.

    The stock's order is hidden, so the move that deals a row gives an unchanged copy.
    """
    scratch[0] = position
    after: Position = scratch[0]
    if move != DEAL:
        move_cards(rules, after, move)
    return after


@inline
def top_run_targets(position: Position, pile: int) -> int:
    """The set of columns whose top card is a parent of the whole top run of `pile`."""
    return columns_taking(position, position.top_keys[pile] + position.runs[pile] - 1, 1)


@inline
def longest_movable(rules: CompiledRules, position: Position) -> int:
    """The length of the longest run that can move to another column.

    The run moves at once, or one card at a time through the reserve and the empty columns.
    """
    through_reserve = 2 if reserve_is_open(rules, position) else 1
    card_by_card = through_reserve << count_bits(empty_columns(position))  # Each empty column doubles it.
    return max(rules.longest_move, card_by_card)
