"""How a move changes the number of settled cards, which the shaped reward counts.

A card is settled if it lies on a foundation, at the bottom of a column, or on a parent.
"""

from ..engine.compiler import inline
from ..engine.moves import COLUMNS, FOUNDATION, RESERVE, detail_of, source_of, target_of
from ..engine.position import Position, height


@inline
def settled_by_move(position: Position, move: int) -> int:
    """The change in settled cards that a move is about to make with its leading card: −1, 0 or 1."""
    source = source_of(move)
    count = detail_of(move)
    was_settled = (
        source == FOUNDATION
        or count < position.runs[source]
        or (source != RESERVE and count == height(position, source))
    )
    will_be_settled = target_of(move) != RESERVE
    return int(will_be_settled) - int(was_settled)


@inline
def settled_by_deal(position: Position) -> int:
    """How many cards of the row that was just dealt fell on a parent or into an empty column."""
    settled = 0
    for column in range(COLUMNS):
        if (position.runs[column] > 1) | (height(position, column) == 1):
            settled += 1
    return settled
