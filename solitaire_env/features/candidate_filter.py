"""Which legal moves are candidates. The menu, the built-in agents and the searches consider only these."""

from ..engine.compiled_rules import CompiledRules
from ..engine.compiler import inline
from ..engine.compiler.intrinsics import lowest_bit
from ..engine.legality import build_key, empty_columns
from ..engine.moves import COLUMNS, DEAL, FOUNDATION, PILES, detail_of, source_of, target_of
from ..engine.position import Position, height


@inline
def is_candidate(rules: CompiledRules, position: Position, move: int) -> bool:
    """Whether a legal move is a candidate. Every move is, except a move that:

    - takes a card back from a foundation, unless it goes onto a card and a top run could then move onto it;
    - moves a whole column into an empty column, which only reorders the columns; or
    - fills an empty column other than the first one.
    """
    source, target = source_of(move), target_of(move)
    if source == FOUNDATION:
        awaited = is_awaited(position, build_key(rules, detail_of(move)), FOUNDATION)
        return bool(awaited and position.runs[target] > 0)
    if move == DEAL or target >= COLUMNS or position.runs[target] > 0:
        return True
    moves_whole_column = source < COLUMNS and detail_of(move) == height(position, source)
    return target == lowest_bit(empty_columns(position)) and not moves_whole_column


@inline
def is_awaited(position: Position, key: int, ignored_pile: int) -> bool:
    """Whether a card with this build key would take the whole top run of a pile other than `ignored_pile`."""
    awaited = False
    for pile in range(PILES):
        awaited |= (position.top_keys[pile] + position.runs[pile] == key) & (pile != ignored_pile)
    return awaited
