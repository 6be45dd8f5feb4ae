"""The moves that a player bothers to consider. The environment offers more."""

from ..engine.compiled_rules import CompiledRules
from ..engine.compiler import inline
from ..engine.compiler.intrinsics import lowest_bit
from ..engine.legality import build_key, empty_columns
from ..engine.moves import COLUMNS, DEAL, FOUNDATION, PILES, detail_of, source_of, target_of
from ..engine.position import Position, height


@inline
def is_distinct(position: Position, move: int) -> bool:
    """False for a move that only reorders columns, or that fills any empty column but the first."""
    source, target = source_of(move), target_of(move)
    if move == DEAL or target >= COLUMNS or position.runs[target]:
        return True
    whole_column = source < COLUMNS and detail_of(move) == height(position, source)
    return target == lowest_bit(empty_columns(position)) and not whole_column


@inline
def is_awaited(position: Position, key: int, ignored: int) -> bool:
    """Whether a card of this build key would take the whole run on top of any pile but one."""
    awaited = False
    for pile in range(PILES):
        awaited |= (position.top_keys[pile] + position.runs[pile] == key) & (pile != ignored)
    return awaited


@inline
def is_idle_take_back(rules: CompiledRules, position: Position, move: int) -> bool:
    """Whether a card comes back from a foundation though nothing waits to be built on it."""
    if source_of(move) != FOUNDATION:
        return False
    awaited = is_awaited(position, build_key(rules, detail_of(move)), source_of(move))
    return not awaited or position.runs[target_of(move)] == 0
