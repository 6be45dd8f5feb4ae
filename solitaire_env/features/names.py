"""The name of each column that `dense` writes. docs/features.md says what they mean."""

from ..engine.cards import ACE, KING
from ..engine.moves import COLUMNS
from .measures import MEASURES
from .obstacles import OBSTACLES

# fmt: off
_ACTION = (
    "deal", "to_foundation", "to_reserve", "onto_card", "into_empty", "from_reserve", "from_foundation",
    "rank", "is_king", "is_low", "count", "splits_run", "same_suit", "is_ready",
    "children_left", "children_near", "parents_near", "twin_near", "above_higher", "above_lower",
)
_PILE = (
    "empty", "height", "runs", "one_run", "top_run", "top_rank", "rank_under_run", "lowest_rank",
    "ready_near", "soon_near", "loose", "all_loose",
)
# fmt: on
_CONTEXT = (*MEASURES, "stock", "no_rows_left", "one_row_left", "two_rows_left")
_CARD = ("children_near", "rivals_near", "up_near", "children_unseen", "parents_unseen")
_QUIET = (*MEASURES, *OBSTACLES, "moves_played")


def _within(group: str, names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f"{group}.{name}" for name in names)


MOVE_NAMES = (
    *_within("move", _ACTION),
    *_within("source", _PILE),
    *_within("target", _PILE),
    *_within("change", MEASURES),
    *_within("context", _CONTEXT),
    *_within("moved_top", _CARD),
    *_within("uncovered", _CARD),
    *_within("covered", _CARD),
    *_within("quiet_change", _QUIET),
    *_within("quiet", _QUIET),
)
POSITION_NAMES = (
    *_within("context", _CONTEXT),
    *(name for place in range(COLUMNS) for name in _within(f"column{place}", _PILE)),
    *_within("reserve", _PILE),
    *(
        f"rank{rank}.{name}"
        for name in ("on_table", "runs_above", "leading")
        for rank in range(ACE, KING + 1)
    ),
    *_within("quiet", _QUIET),
)
