"""The move-scoring policy's inputs: numbers for each move, and for the critic, for each position.

The basic features come first. The extended ones follow, and a row's width says whether it has them.
"""

import functools
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine.cards import KING, NO_CARD, rank, suit
from ..engine.compiled_rules import CompiledRules, compile_rules
from ..engine.compiler import Records, dtype_of, inline, kernel, member
from ..engine.compiler.intrinsics import unsigned
from ..engine.keys import position_key
from ..engine.legality import BUILD_KEYS, build_key, builds_on, ready_cards
from ..engine.moves import COLUMNS, DEAL, FOUNDATION, PILES, RESERVE, detail_of, source_of, target_of
from ..engine.position import POSITION, Position, card_at, height
from ..engine.rules import Rules
from .candidates import Candidates, afterstate
from .measures import MEASURE_COUNT, ColumnCache, Floats, measure, nearness, new_column_cache, weights_for
from .obstacles import OBSTACLE_COUNT, Runs, measure_obstacles
from .quiescence import play_until_quiet
from .relatives import Relatives, describe_moving_card, describe_top_card, find_relatives

_PILE = 12
_ACTION = 20
_CONTEXT = MEASURE_COUNT + 4
_CARD = 5
_QUIET = MEASURE_COUNT + OBSTACLE_COUNT + 1
_BASIC_MOVE = _ACTION + 2 * _PILE + MEASURE_COUNT + _CONTEXT
_BASIC_POSITION = _CONTEXT + PILES * _PILE + 3 * KING


class Widths(NamedTuple):
    """How many features a move has, and how many a position."""

    moves: int
    positions: int


BASIC = Widths(_BASIC_MOVE, _BASIC_POSITION)
EXTENDED = Widths(_BASIC_MOVE + 3 * _CARD + 2 * _QUIET, _BASIC_POSITION + _QUIET)
FeatureSet = Literal["basic", "extended"]
FEATURE_SETS: dict[FeatureSet, Widths] = {"basic": BASIC, "extended": EXTENDED}

# A usual size for each measure, which brings it to about 1.
MEASURE_SIZES = weights_for(
    cards_up=50,
    breaks=25,
    break_ranks=12,
    breaks_over_lower=15,
    over_lower=30,
    over_own_suit=15,
    burial=20,
    ready_nearness=2,
    empty_columns=2,
    shallowness=4,
    bottom_ranks=6,
    top_runs=20,
    reserve=1,
    foundation_spread=8,
    moves_up=2,
    moves_forward=3,
    moves_sideways=4,
    moves_emptying=1,
)
_OBSTACLE_SIZES = np.array([8, 4, 3, 3, 3, 4, 1, 8, 3, 3, 8], np.float32)  # likewise


class _Summary:
    """What all the moves of a position share, and room to work in."""

    measures: Floats = member(np.float32, MEASURE_COUNT)
    context: Floats = member(np.float32, _CONTEXT)
    piles: Floats = member(np.float32, PILES, _PILE)
    relatives: Relatives = member(dtype_of(Relatives))
    quiet_key: np.uint64 = member(np.uint64)
    quiet: Floats = member(np.float32, _QUIET)
    quiet_context: Floats = member(np.float32, _QUIET)
    runs: Runs = member(dtype_of(Runs))


_SUMMARY = dtype_of(_Summary)


class Columns(NamedTuple):
    """The columns of a move's row that are its own, and those that all the moves of a position share."""

    own: NDArray[np.int64]
    shared: NDArray[np.int64]
    in_position: NDArray[np.int64]
    """Where the position's row has the shared ones."""


@functools.cache
def columns_of(widths: Widths) -> Columns:
    quiet = widths.positions - _BASIC_POSITION
    shared = np.r_[_BASIC_MOVE - _CONTEXT : _BASIC_MOVE, widths.moves - quiet : widths.moves]
    in_position = np.r_[:_CONTEXT, _BASIC_POSITION : widths.positions]
    return Columns(np.delete(np.arange(widths.moves), shared), shared, in_position)


def describe_moves(rules: Rules, candidates: Candidates, widths: Widths = BASIC) -> Floats:
    """(moves, `widths.moves`)"""
    features = np.empty((len(candidates.moves), widths.moves), np.float32)
    write_features(rules, candidates, features, np.empty((0, widths.positions), np.float32))
    return features


def describe_positions(rules: Rules, positions: Records, widths: Widths = BASIC) -> Floats:
    """(positions, `widths.positions`)"""
    features, offsets = (
        np.empty((len(positions), widths.positions), np.float32),
        np.zeros(len(positions) + 1, np.int64),
    )
    no_moves = Candidates(positions, np.empty(0, np.int16), np.empty(0, np.int64), offsets)
    write_features(rules, no_moves, np.empty((0, widths.moves), np.float32), features)
    return features


def write_features(rules: Rules, candidates: Candidates, of_moves: Floats, of_positions: Floats) -> None:
    """Write a row for each move and one for each position, which costs less than each on its own.

    The moves' rows may be as narrow as their `own` columns, and then hold only those.
    """
    widths = next(widths for widths in FEATURE_SETS.values() if widths.positions == of_positions.shape[1])
    assert of_moves.shape[1] in (widths.moves, len(columns_of(widths).own))
    positions, moves, _, offsets = candidates
    scratch = np.empty(1, _SUMMARY), np.empty(1, POSITION), new_column_cache()
    with_context = of_moves.shape[1] == widths.moves
    _write_features(
        compile_rules(rules), positions, moves, offsets, with_context, of_moves, of_positions, *scratch
    )


@inline
def loose_cards(rules: CompiledRules, position: Position, pile: int) -> int:
    """How many cards could leave the top of `pile`, run after run, for the tops that are there now."""
    homes, ready = 0, ready_cards(position)
    for column in range(COLUMNS):
        homes |= (column != pile and position.runs[column] > 0) << (
            position.top_keys[column] & BUILD_KEYS - 1
        )
    loose = 0
    for depth in range(height(position, pile)):
        card = card_at(position, pile, depth)
        if depth == loose and ready >> card & 1:
            ready |= 1 << card + 4
            loose += 1
        elif homes >> build_key(rules, card) + 1 & 1:
            homes = homes & ~(2 << build_key(rules, card)) | 1 << build_key(
                rules, card_at(position, pile, loose)
            )
            loose = depth + 1
        elif rules.longest_move == 1 or not builds_on(rules, card, card_at(position, pile, depth + 1)):
            break
    return loose


@kernel
def _describe_pile(rules: CompiledRules, position: Position, pile: int, out: Floats) -> None:
    size, run, ready = height(position, pile), position.runs[pile], ready_cards(position)
    if size == 0:
        out[0] = 1
        return
    runs, lowest, ready_near, soon_near = 0, KING, 0.0, 0.0
    for depth in range(size):
        card = card_at(position, pile, depth)
        runs += not builds_on(rules, card, card_at(position, pile, depth + 1))
        lowest = min(lowest, rank(card))
        ready_near += (ready >> card & 1) * nearness(depth)
        soon_near += (ready << 4 >> card & 1) * nearness(depth)
    loose, under_run = loose_cards(rules, position, pile), card_at(position, pile, run)
    out[1] = size / 10
    out[2] = runs / 5
    out[3] = runs == 1
    out[4] = run / 4
    out[5] = rank(position.tops[pile]) / KING
    out[6] = rank(under_run) / KING
    out[7] = lowest / KING
    out[8] = ready_near
    out[9] = soon_near
    out[10] = min(loose, 6) / 3
    out[11] = loose == size


@inline
def _copy(numbers: Floats, out: Floats) -> None:
    for index in range(len(numbers)):
        out[index] = numbers[index]


@inline
def _change(after: Any, before: Any) -> Any:
    """Half of a difference, which is held between −6 and 6."""
    return min(max(after - before, np.float32(-6)), np.float32(6)) / np.float32(2)


@kernel
def _summarise(rules: CompiledRules, position: Position, cache: ColumnCache, summary: _Summary) -> None:
    measure(rules, position, cache, summary.measures)
    for index in range(MEASURE_COUNT):
        summary.context[index] = summary.measures[index] / MEASURE_SIZES[index]
    summary.context[MEASURE_COUNT] = position.stock_size / 48
    for rows in range(3):
        summary.context[MEASURE_COUNT + 1 + rows] = position.stock_size == rows * COLUMNS
    summary.piles.fill(0)
    for pile in range(PILES):
        _describe_pile(rules, position, pile, summary.piles[pile])
    find_relatives(rules, position, summary.relatives)


@inline
def _summarise_quiet(rules: CompiledRules, quiet: Position, cache: ColumnCache, summary: _Summary) -> None:
    """Given a copy of the position, note how it would stand once its forward moves were played."""
    summary.quiet[-1] = play_until_quiet(rules, quiet, int(np.int64(FOUNDATION)))
    summary.quiet_key = position_key(quiet, False)
    measure(rules, quiet, cache, summary.quiet)
    measure_obstacles(rules, quiet, summary.relatives.unseen, summary.runs, summary.quiet[MEASURE_COUNT:])
    for index in range(MEASURE_COUNT):
        summary.quiet_context[index] = _change(summary.quiet[index], summary.measures[index]) / 2
    for index in range(OBSTACLE_COUNT):
        summary.quiet_context[MEASURE_COUNT + index] = (
            summary.quiet[MEASURE_COUNT + index] / _OBSTACLE_SIZES[index]
        )
    summary.quiet_context[-1] = summary.quiet[-1] / 8


@inline
def _describe_action(
    rules: CompiledRules, position: Position, relatives: Relatives, move: int, out: Floats
) -> None:
    source, target = source_of(move), target_of(move)
    count = 1 if source == FOUNDATION else detail_of(move)
    card = detail_of(move) if source == FOUNDATION else card_at(position, source, count - 1)
    parent = position.tops[target] if target < COLUMNS else NO_CARD
    out[1] = target == FOUNDATION  # 0 marks the deal
    out[2] = target == RESERVE
    out[3] = parent != NO_CARD
    out[4] = target < COLUMNS and parent == NO_CARD
    out[5] = source == RESERVE
    out[6] = source == FOUNDATION
    out[7] = rank(card) / KING
    out[8] = rank(card) == KING
    out[9] = rank(card) <= 2
    out[10] = count / 4
    out[11] = source < FOUNDATION and count < position.runs[source]
    out[12] = parent != NO_CARD and suit(parent) == suit(card)
    out[13] = ready_cards(position) >> card & 1
    describe_moving_card(rules, position, relatives, card, out[14:])


@inline
def _describe_move(
    rules: CompiledRules,
    position: Position,
    after: Position,
    move: int,
    cache: ColumnCache,
    summary: _Summary,
    out: Floats,
) -> None:
    """The action, what it uncovers, what it covers, and the change in the measures."""
    _describe_action(rules, position, summary.relatives, move, out)
    if source_of(move) != FOUNDATION:
        _describe_pile(rules, after, source_of(move), out[_ACTION:])
    if target_of(move) != FOUNDATION:
        _copy(summary.piles[target_of(move)], out[_ACTION + _PILE :])
    change = out[_ACTION + 2 * _PILE :]
    measure(rules, after, cache, change)
    for index in range(MEASURE_COUNT):
        change[index] = _change(change[index], summary.measures[index])


@inline
def _extend_move(
    rules: CompiledRules,
    position: Position,
    after: Position,
    move: int,
    cache: ColumnCache,
    summary: _Summary,
    out: Floats,
) -> None:
    """The cards moved, uncovered and covered, and the quiet position's change. Plays on in `after`."""
    source, target, relatives = source_of(move), target_of(move), summary.relatives
    describe_top_card(
        rules, position, relatives, detail_of(move) if source == FOUNDATION else position.tops[source], out
    )
    if source != FOUNDATION:
        describe_top_card(rules, position, relatives, after.tops[source], out[_CARD:])
    if target != FOUNDATION:
        describe_top_card(rules, position, relatives, position.tops[target], out[2 * _CARD :])
    change = out[3 * _CARD :]
    change[_QUIET - 1] = _change(np.float32(play_until_quiet(rules, after, target)), summary.quiet[-1])
    if position_key(after, False) != summary.quiet_key:
        measure(rules, after, cache, change)
        measure_obstacles(rules, after, relatives.unseen, summary.runs, change[MEASURE_COUNT:])
        for index in range(_QUIET - 1):
            change[index] = _change(change[index], summary.quiet[index])


@inline
def _describe_position(rules: CompiledRules, position: Position, summary: _Summary, out: Floats) -> None:
    """The context, the piles from short to tall, and for each rank how it lies."""
    out.fill(0)
    _copy(summary.context, out)
    ranks = out[_CONTEXT + PILES * _PILE :]
    for pile in range(PILES):
        place = 0
        for other in range(COLUMNS):
            order = height(position, other) * PILES + other < height(position, pile) * PILES + pile
            place += order | (pile == RESERVE)
        _copy(summary.piles[pile], out[_CONTEXT + place * _PILE :])
        runs_above = 0
        for depth in range(height(position, pile)):
            card = card_at(position, pile, depth)
            leads = not builds_on(rules, card, card_at(position, pile, depth + 1))
            ranks[unsigned(rank(card) - 1)] += 1 / 4
            ranks[unsigned(KING + rank(card) - 1)] += runs_above / 12
            ranks[unsigned(2 * KING + rank(card) - 1)] += leads / 3
            runs_above += leads
    if len(out) > _BASIC_POSITION:
        _copy(summary.quiet_context, out[_BASIC_POSITION:])


@kernel
def _write_features(
    compiled: Records,
    positions: Records,
    moves: NDArray[np.int16],
    offsets: NDArray[np.int64],
    with_context: bool,
    of_moves: Floats,
    of_positions: Floats,
    summaries: Records,
    scratch: Records,
    cache: ColumnCache,
) -> None:
    rules, summary = compiled[0], summaries[0]
    extended = of_positions.shape[1] > _BASIC_POSITION
    extension = _BASIC_MOVE if with_context else _BASIC_MOVE - _CONTEXT
    for row in range(len(positions)):
        position = positions[row]
        _summarise(rules, position, cache, summary)
        if extended:
            _summarise_quiet(rules, afterstate(rules, position, DEAL, scratch), cache, summary)
        if len(of_positions):
            _describe_position(rules, position, summary, of_positions[row])
        for index in range(offsets[row], offsets[row + 1]):
            move, out = int(np.int64(moves[index])), of_moves[index]
            out.fill(0)
            if with_context:
                _copy(summary.context, out[_BASIC_MOVE - _CONTEXT :])
            if with_context and extended:
                _copy(summary.quiet_context, out[-_QUIET:])
            if move == DEAL:
                out[0] = 1
                continue
            after = afterstate(rules, position, move, scratch)
            _describe_move(rules, position, after, move, cache, summary, out)
            if extended:
                _extend_move(rules, position, after, move, cache, summary, out[extension:])
