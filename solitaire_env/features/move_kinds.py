"""The kinds of move, which decide the order of the moves on the menu."""

from ..engine.compiler import inline
from ..engine.legality import movable
from ..engine.moves import COLUMNS, FOUNDATION, RESERVE, detail_of, source_of, target_of
from ..engine.position import Position
from ..engine.rules import CompiledRules

TO_FOUNDATION = 0
RUN_ONTO_CARD = 1
DEAL_ROW = 2
RUN_INTO_EMPTY = 3
TO_RESERVE = 4
PART_ONTO_CARD = 5
PART_INTO_EMPTY = 6
FROM_FOUNDATION = 7


@inline
def move_kind(rules: CompiledRules, position: Position, move: int) -> int:
    source, target = source_of(move), target_of(move)
    if source >= FOUNDATION:
        return FROM_FOUNDATION if source == FOUNDATION else DEAL_ROW
    if target >= COLUMNS:
        return TO_RESERVE if target == RESERVE else TO_FOUNDATION
    if position.runs[target]:
        return RUN_ONTO_CARD if detail_of(move) == position.runs[source] else PART_ONTO_CARD
    # Where only single cards move, a run travels through empty columns, so each card counts as a whole run.
    return RUN_INTO_EMPTY if detail_of(move) == movable(rules, position, source) else PART_INTO_EMPTY
