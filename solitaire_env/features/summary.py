"""What is computed once for a position, and then used for its own row and for the rows of all its moves."""

import numpy as np

from ..engine.compiler import Records, dtype_of, kernel, member
from ..engine.compiler.intrinsics import copy_record, local_record
from ..engine.moves import PILES
from ..engine.position import Position
from ..engine.rules import CompiledRules
from .context import Context, describe_context
from .declarations import record_of, scale_vector
from .measures import MEASURE_COUNT, Measures, clip_change, measure_reached
from .piles import PileFeatures, describe_pile
from .quiet import QuietFeatures, measure_quiet, play_until_quiet
from .relatives import Relatives, find_relatives
from .runs import TOP_RUNS, Runs, TopRuns, scan_runs
from .stacks import STACKS, fill_stacks, unordered_key

_NO_PILE = PILES
_QUIET_SCALES = scale_vector(QuietFeatures)


class Summary:
    runs: Runs = member(dtype_of(Runs))
    stacks: Records = STACKS
    tops: TopRuns = member(TOP_RUNS)
    measures: Measures = member(record_of(Measures))  # These are not scaled.
    context: Context = member(record_of(Context))
    piles: Records = member(record_of(PileFeatures), PILES)
    relatives: Relatives = member(dtype_of(Relatives))
    # Only the extended features use the fields below.
    quiet: QuietFeatures = member(record_of(QuietFeatures))
    unscaled_quiet: QuietFeatures = member(record_of(QuietFeatures))  # Its measures are not differences.
    quiet_key: np.uint64 = member(np.uint64)


SUMMARY = dtype_of(Summary)


@kernel
def fill_summary(rules: CompiledRules, position: Position, extended: bool, summary: Summary) -> None:
    runs, stacks, tops = summary.runs, summary.stacks, summary.tops
    scan_runs(rules, position, runs, tops)
    fill_stacks(runs, stacks)
    measure_reached(rules, runs, stacks, tops, summary.measures.values)
    describe_context(position, summary.measures, summary.context)
    for pile in range(PILES):
        cards = position.cards[position.starts[pile] : position.starts[pile + 1]]
        describe_pile(rules, runs, stacks, tops, pile, cards, summary.piles[pile])
    find_relatives(rules, position, runs, stacks, summary.relatives)
    if not extended:
        return

    quiet_tops = local_record(TOP_RUNS)
    copy_record(tops, quiet_tops)
    unscaled = summary.unscaled_quiet
    unscaled.moves_played = play_until_quiet(rules, runs, quiet_tops, _NO_PILE)
    summary.quiet_key = unordered_key(stacks, quiet_tops)
    measure_quiet(rules, runs, stacks, quiet_tops, summary.relatives.unseen, unscaled)
    for index in range(len(_QUIET_SCALES)):
        value = unscaled.values[index]
        if index < MEASURE_COUNT:
            value = clip_change(value - summary.measures.values[index])
        summary.quiet.values[index] = value / _QUIET_SCALES[index]
