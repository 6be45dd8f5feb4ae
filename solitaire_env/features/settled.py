"""Settled cards: those on a foundation, at the bottom of a column, or built on their parent."""

from ..engine.compiler import inline
from ..engine.moves import COLUMNS, FOUNDATION, RESERVE, detail_of, source_of, target_of
from ..engine.position import Position, height


@inline
def settled_by_move(position: Position, move: int) -> int:
    """−1, 0 or 1 for a move about to be played: only the card that leads it changes its neighbour."""
    source, count = source_of(move), detail_of(move)
    was_settled = (
        source == FOUNDATION
        or count < position.runs[source]
        or (source != RESERVE and count == height(position, source))
    )
    return (target_of(move) != RESERVE) - was_settled


@inline
def settled_by_deal(position: Position) -> int:
    """How many cards of the row just dealt fell on a parent or into an empty column."""
    settled = 0
    for column in range(COLUMNS):
        settled += (position.runs[column] > 1) | (height(position, column) == 1)
    return settled
