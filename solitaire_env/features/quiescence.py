"""The quiet position that follows when the forward moves at hand are played, in a fixed order.

Nothing is tried and taken back, and nothing is dealt: it is one line of play, with no choice in it.
"""

from ..engine.compiled_rules import CompiledRules
from ..engine.compiler import inline, kernel
from ..engine.compiler.intrinsics import count_bits, lowest_bit
from ..engine.legality import columns_taking, empty_columns, ready_cards, reserve_is_open
from ..engine.moves import DEAL, FOUNDATION, PILES, move_of
from ..engine.play import move_cards
from ..engine.position import Position

LONGEST_LINE = 16


@inline
def _homes(position: Position, pile: int) -> int:
    """The columns whose top card takes the whole run on top of `pile`."""
    return columns_taking(position, position.top_keys[pile] + position.runs[pile] - 1, 1)


@inline
def longest_movable(rules: CompiledRules, position: Position) -> int:
    """The longest run that can change columns: at once, or card by card through the free places."""
    carried = (1 + reserve_is_open(rules, position)) << count_bits(empty_columns(position))
    return max(rules.longest_move, carried)


@inline
def _next_move(rules: CompiledRules, position: Position, last: int) -> int:
    """A whole run onto a card, or else a card up, or else the deal. The pile `last` waits for the others.

    Where only single cards move, a run counts as movable if the free places suffice to carry it over.
    """
    longest, ready, onto, up = longest_movable(rules, position), ready_cards(position), 0, 0
    for pile in range(PILES):
        run = position.runs[pile]
        onto |= ((run > 0) & (run <= longest) & (_homes(position, pile) != 0)) << pile
        up |= (ready >> position.tops[pile] & 1) << pile
    others = (onto | up) & ~(1 << last)
    sources = others or onto | up
    if onto & sources:
        source = lowest_bit(onto & sources)
        return move_of(source, lowest_bit(_homes(position, source)), position.runs[source])
    return move_of(lowest_bit(sources), FOUNDATION, 1) if sources else DEAL


@kernel
def play_until_quiet(rules: CompiledRules, position: Position, last: int) -> int:
    """Play forward moves, from the pile `last` only when no other has one, and return how many they were."""
    for played in range(LONGEST_LINE):
        move = _next_move(rules, position, last)
        if move == DEAL:
            return played
        move_cards(rules, position, move)
    return LONGEST_LINE
