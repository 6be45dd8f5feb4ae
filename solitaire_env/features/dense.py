"""The move-scoring policy's inputs: numbers for each move, and for the critic, for each position."""

import numpy as np
from numpy.typing import NDArray

from ..engine.cards import KING, NO_CARD, card_of, rank, suit
from ..engine.compiled_rules import CompiledRules, compile_rules
from ..engine.compiler import Records, inline, kernel
from ..engine.compiler.intrinsics import unsigned
from ..engine.legality import BUILD_KEYS, build_key, builds_on, ready_cards
from ..engine.moves import COLUMNS, DEAL, FOUNDATION, PILES, RESERVE, detail_of, source_of, target_of
from ..engine.position import POSITION, Position, card_at, height
from ..engine.rules import Rules
from .candidates import Candidates, afterstate
from .measures import MEASURE_COUNT, ColumnCache, Floats, measure, nearness, new_column_cache, weights_for

_PILE = 12
_ACTION = 20
_CONTEXT = MEASURE_COUNT + 4
MOVE_FEATURES = _ACTION + 2 * _PILE + MEASURE_COUNT + _CONTEXT
POSITION_FEATURES = _CONTEXT + PILES * _PILE + 3 * KING

# A usual size for each measure, which brings it to about 1.
_SIZES = weights_for(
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


def describe_moves(rules: Rules, candidates: Candidates) -> Floats:
    """(moves, `MOVE_FEATURES`)"""
    features = np.zeros((len(candidates.moves), MOVE_FEATURES), np.float32)
    measures, context = np.empty(MEASURE_COUNT, np.float32), np.empty(_CONTEXT, np.float32)
    scratch = np.empty(1, POSITION), new_column_cache(), measures, context
    _write_moves(
        compile_rules(rules), candidates.positions, candidates.moves, candidates.offsets, features, *scratch
    )
    return features


def describe_positions(rules: Rules, positions: Records) -> Floats:
    """(positions, `POSITION_FEATURES`)"""
    features = np.zeros((len(positions), POSITION_FEATURES), np.float32)
    _write_positions(
        compile_rules(rules), positions, features, new_column_cache(), np.empty(MEASURE_COUNT, np.float32)
    )
    return features


@inline
def _loose_cards(rules: CompiledRules, position: Position, pile: int) -> int:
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
    loose, under_run = _loose_cards(rules, position, pile), card_at(position, pile, run)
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
def _describe_context(
    rules: CompiledRules, position: Position, cache: ColumnCache, measures: Floats, out: Floats
) -> None:
    measure(rules, position, cache, measures)
    for index in range(MEASURE_COUNT):
        out[index] = measures[index] / _SIZES[index]
    out[MEASURE_COUNT] = position.stock_size / 48
    for rows in range(3):
        out[MEASURE_COUNT + 1 + rows] = position.stock_size == rows * COLUMNS


@inline
def _describe_relatives(rules: CompiledRules, position: Position, card: int, out: Floats) -> None:
    """Who could still be built on `card`, and where its twin and the parents that it could go on are."""
    for other_suit in range(4):
        child = card_of(rank(card) - 1, other_suit)
        if rank(card) > 1 and builds_on(rules, child, card):
            for foundation in range(2):
                out[0] += (position.foundations[other_suit, foundation] < rank(child)) / 4
    for pile in range(PILES):
        end = position.starts[pile + 1]
        for depth in range(height(position, pile)):
            other = position.cards[unsigned(end - 1 - depth)]
            if abs(build_key(rules, other) - build_key(rules, card)) > 1:  # as most are
                continue
            if builds_on(rules, other, card):
                loose = not builds_on(rules, other, card_at(position, pile, depth + 1))
                out[1] += loose * nearness(depth)
            elif builds_on(rules, card, other):
                free = depth == 0 or not builds_on(rules, card_at(position, pile, depth - 1), other)
                out[2] += free * nearness(depth)
            elif other == card:
                out[3] += nearness(depth)
    out[4] = (rank(card) - position.foundations[suit(card), 0]) / 6
    out[5] = (rank(card) - position.foundations[suit(card), 1]) / 6


@kernel
def _describe_action(rules: CompiledRules, position: Position, move: int, out: Floats) -> None:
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
    _describe_relatives(rules, position, card, out[14:])


@kernel
def _write_moves(
    compiled: Records,
    positions: Records,
    moves: NDArray[np.int16],
    offsets: NDArray[np.int64],
    features: Floats,
    scratch: Records,
    cache: ColumnCache,
    measures: Floats,
    context: Floats,
) -> None:
    """Each row: the action, what it uncovers, what it covers, the change in the measures, the context."""
    rules = compiled[0]
    for row in range(len(positions)):
        position = positions[row]
        _describe_context(rules, position, cache, measures, context)
        for index in range(offsets[row], offsets[row + 1]):
            move, out = int(np.int64(moves[index])), features[index]
            for feature in range(_CONTEXT):
                out[MOVE_FEATURES - _CONTEXT + feature] = context[feature]
            if move == DEAL:
                out[0] = 1
                continue
            after = afterstate(rules, position, move, scratch)
            _describe_action(rules, position, move, out)
            if source_of(move) != FOUNDATION:
                _describe_pile(rules, after, source_of(move), out[_ACTION:])
            if target_of(move) != FOUNDATION:
                _describe_pile(rules, position, target_of(move), out[_ACTION + _PILE :])
            change = out[_ACTION + 2 * _PILE :]
            measure(rules, after, cache, change)
            for feature in range(MEASURE_COUNT):
                change[feature] = min(max(change[feature] - measures[feature], -6), 6) / 2


@kernel
def _write_positions(
    compiled: Records, positions: Records, features: Floats, cache: ColumnCache, measures: Floats
) -> None:
    """Each row: the context, the piles from short to tall, and for each rank how it lies."""
    rules = compiled[0]
    for row in range(len(positions)):
        position, out = positions[row], features[row]
        _describe_context(rules, position, cache, measures, out)
        ranks = out[_CONTEXT + PILES * _PILE :]
        for pile in range(PILES):
            place = 0
            for other in range(COLUMNS):
                place += pile == RESERVE or (height(position, other), other) < (height(position, pile), pile)
            _describe_pile(rules, position, pile, out[_CONTEXT + place * _PILE :])
            runs_above = 0
            for depth in range(height(position, pile)):
                card = card_at(position, pile, depth)
                leads = not builds_on(rules, card, card_at(position, pile, depth + 1))
                ranks[rank(card) - 1] += 1 / 4
                ranks[KING + rank(card) - 1] += runs_above / 12
                ranks[2 * KING + rank(card) - 1] += leads / 3
                runs_above += leads
