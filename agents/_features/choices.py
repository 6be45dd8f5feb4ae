"""The moves that a player bothers to consider. The environment offers more."""

from solitaire_env.engine._jit import inline
from solitaire_env.engine._legality import empty_columns
from solitaire_env.engine._machine import lowest_bit
from solitaire_env.engine._moves import COLUMNS, DEAL, FOUNDATION, PILES, detail_of, source_of, target_of
from solitaire_env.engine._position import Position, height, rung
from solitaire_env.engine._rulebook import Rulebook


@inline
def is_distinct(position: Position, move: int) -> bool:
    """False for a move that only reorders columns, or that fills any empty column but the first."""
    source, target = source_of(move), target_of(move)
    if move == DEAL or target >= COLUMNS or position.runs[target]:
        return True
    whole_column = source < COLUMNS and detail_of(move) == height(position, source)
    return target == lowest_bit(empty_columns(position)) and not whole_column


@inline
def is_idle_take_back(rules: Rulebook, position: Position, move: int) -> bool:
    """Whether a card comes back from a foundation though nothing waits to be built on it."""
    if source_of(move) != FOUNDATION:
        return False
    awaited = False
    for pile in range(PILES):
        awaited |= position.rungs[pile] + position.runs[pile] == rung(rules, detail_of(move))
    return not awaited or position.runs[target_of(move)] == 0
