"""What is computed once for a position, and then used for its own row and for the rows of all its moves."""

from typing import Any

import numpy as np

from ..engine.compiled_rules import CompiledRules
from ..engine.compiler import Records, dtype_of, inline, kernel, member
from ..engine.keys import position_key
from ..engine.moves import FOUNDATION, PILES
from ..engine.position import Position
from .context import Context, describe_context
from .declarations import FeatureGroup, feature, group, record_of, scale_vector
from .measures import MEASURE_COUNT, ColumnCache, Measures, measure
from .obstacles import Obstacles, measure_obstacles
from .piles import PileFeatures, describe_pile
from .quiescence import play_until_quiet
from .relatives import Relatives, find_relatives
from .runs import Runs

MAX_CHANGE = 6
"""The difference between the values of a feature in two positions is clipped to ± this, before scaling."""


class QuietFeatures(FeatureGroup):
    """The features of a quiet position, which `quiescence` defines."""

    measures: Measures = group(
        Measures,
        f"Each measure of the quiet position minus that of the present position, clipped to ±{MAX_CHANGE}.",
        scale=4,
        prefix="",
    )
    obstacles: Obstacles = group(Obstacles, "The obstacles of the quiet position.", prefix="")
    moves_played: float = feature("The number of forward moves that lead to the quiet position.", scale=8)


_QUIET_SCALES = scale_vector(QuietFeatures)


class Summary:
    measures: Measures = member(record_of(Measures))  # These are not scaled.
    context: Context = member(record_of(Context))
    piles: Records = member(record_of(PileFeatures), PILES)
    relatives: Relatives = member(dtype_of(Relatives))
    # Only the extended features use the fields below.
    quiet: QuietFeatures = member(record_of(QuietFeatures))
    unscaled_quiet: QuietFeatures = member(record_of(QuietFeatures))  # Its measures are not differences.
    quiet_key: np.uint64 = member(np.uint64)
    runs: Runs = member(dtype_of(Runs))  # This is a scratch buffer.


@inline
def clip_change(change: Any) -> Any:
    return min(max(change, np.float32(-MAX_CHANGE)), np.float32(MAX_CHANGE))


@kernel
def summarise(
    rules: CompiledRules,
    position: Position,
    extended: bool,
    cache: ColumnCache,
    scratch: Records,
    summary: Summary,
) -> None:
    """Fill `summary`. `scratch` is a buffer for one position."""
    measure(rules, position, cache, summary.measures.values)
    describe_context(position, summary.measures, summary.context)
    for pile in range(PILES):
        describe_pile(rules, position, pile, summary.piles[pile])
    find_relatives(rules, position, summary.relatives)
    if not extended:
        return

    scratch[0] = position
    quiet_position = scratch[0]
    unscaled = summary.unscaled_quiet
    no_pile = int(np.int64(FOUNDATION))  # For a plain constant, Numba would compile the kernel once more.
    unscaled.moves_played = play_until_quiet(rules, quiet_position, no_pile)
    summary.quiet_key = position_key(quiet_position, False)
    measure(rules, quiet_position, cache, unscaled.measures.values)
    measure_obstacles(rules, quiet_position, summary.relatives.unseen, summary.runs, unscaled.obstacles)
    for index in range(len(_QUIET_SCALES)):
        value = unscaled.values[index]
        if index < MEASURE_COUNT:
            value = clip_change(value - summary.measures.values[index])
        summary.quiet.values[index] = value / _QUIET_SCALES[index]
