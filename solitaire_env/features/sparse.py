"""The learned value's inputs: a position as a list of facts, each a row of an embedding table.

No fact names a suit or a column, so all that is learned holds for every suit and column order. A card's
cover is the number of runs on top of its own.
"""

import numpy as np
from numpy.typing import NDArray

from ..engine.cards import KING, MAX_CARDS, PACK_SIZE, card_of, rank
from ..engine.compiled_rules import CompiledRules
from ..engine.compiler import dtype_of, inline, kernel, member
from ..engine.compiler.intrinsics import count_bits, unsigned
from ..engine.legality import BUILD_KEYS, build_key, empty_columns
from ..engine.moves import COLUMNS, PILES, RESERVE
from ..engine.position import Position, Small
from .measures import lower_in_suit

_DEEPEST = 6  # covers beyond this count as this
_UNSEEN = _DEEPEST + 1  # the cover of a card that is not on the table
_COVERS = _UNSEEN + 1
_RANKS = KING + 1  # with 0 for no card
STAGES = MAX_CARDS // COLUMNS
"""Rows left in the stock: 0 to 12."""

# Each kind of fact has a block of rows, one for each combination of the things named. Row 0 is padding.
_FIRST_COPY = 1  # a card's distance from the higher foundation, its cover, whether its twin is unseen
_SECOND_COPY = _FIRST_COPY + KING * _COVERS * 2  # its distance from the lower foundation, its cover
_RUN_ON_CARD = _SECOND_COPY + KING * _COVERS  # the rank that leads a run, the rank beneath
_RUN_LENGTH = _RUN_ON_CARD + _RANKS * _RANKS  # the rank that leads a run, its length
_RUN_HOME = _RUN_LENGTH + _RANKS * 8  # a run's cover, the least cover of a free parent, parents in the stock
_RUN_BLOCKS = _RUN_HOME + _COVERS * _COVERS * 3  # the leading rank, cards and pairs that the run blocks
_COLUMN_RUNS = _RUN_BLOCKS + _RANKS * 4 * 3  # the stage, a column's runs
_COLUMN_TOP = _COLUMN_RUNS + STAGES * 10  # a column's top rank, its runs
_FOUNDATION_PAIR = _COLUMN_TOP + _RANKS * 4  # a suit's two top ranks
_STAGE = _FOUNDATION_PAIR + _RANKS * _RANKS  # the stage, the empty columns
_RESERVED = _STAGE + STAGES * 5  # the reserve's top rank
FACT_COUNT = _RESERVED + _RANKS

MAX_FACTS = (1 + 4) * MAX_CARDS + 4 * COLUMNS  # one for a card, four for a run, and a few more


class FactBuffer:
    """The facts, and room to work them out."""

    facts: NDArray[np.int16] = member(np.int16, MAX_FACTS)
    covers: Small = member(np.int8, PACK_SIZE + 1, 2)  # of each card's two copies, the lesser first
    homes: Small = member(np.int8, BUILD_KEYS, PILES)  # by build key and pile, the least cover of a run's top
    on_table: Small = member(np.int8, BUILD_KEYS)  # cards of each build key that are not in the stock
    runs: Small = member(np.int8, MAX_CARDS, 4)  # each run's pile, first index, length and cover


FACT_BUFFER = dtype_of(FactBuffer)


@inline
def _note(buffer: FactBuffer, found: int, fact: int) -> int:
    buffer.facts[unsigned(found)] = fact
    return found + 1


@inline
def _scan_piles(rules: CompiledRules, position: Position, buffer: FactBuffer) -> tuple[int, int]:
    """Find the runs and covers, and note the facts about columns. Returns the counts of facts and runs."""
    found = runs = 0
    for pile in range(PILES):
        start, end = position.starts[pile], position.starts[pile + 1]
        above, length, first_run = -2, 0, runs
        for depth in range(end - start):
            card = position.cards[unsigned(end - 1 - depth)]
            key = build_key(rules, card)
            tops_run = key != above + 1
            runs += tops_run
            above, length = key, 1 if tops_run else length + 1
            cover = min(runs - first_run - 1, _DEEPEST)
            run = buffer.runs[unsigned(runs - 1)]
            run[0], run[1], run[2], run[3] = pile, end - 1 - depth, length, cover
            homes, covers = buffer.homes[unsigned(key)], buffer.covers[unsigned(card)]
            homes[pile] = min(homes[pile], cover if tops_run else _UNSEEN)
            covers[0], covers[1] = min(covers[0], cover), max(covers[0], cover)
            buffer.on_table[unsigned(key)] += 1
        if pile != RESERVE:
            count = runs - first_run
            found = _note(buffer, found, _COLUMN_RUNS + position.stock_size // COLUMNS * 10 + min(count, 9))
            found = _note(buffer, found, _COLUMN_TOP + rank(position.tops[pile]) * 4 + min(count, 3))
    return found, runs


@inline
def _note_cards(rules: CompiledRules, position: Position, buffer: FactBuffer, found: int) -> int:
    """How soon the foundations need each card, and how deep it lies."""
    for suit in range(4):
        higher, lower = position.foundations[suit, 0], position.foundations[suit, 1]
        found = _note(buffer, found, _FOUNDATION_PAIR + higher * _RANKS + lower)
        for card_rank in range(1, rules.ranks + 1):
            card = card_of(card_rank, suit)
            near, far = buffer.covers[unsigned(card), 0], buffer.covers[unsigned(card), 1]
            buffer.on_table[unsigned(build_key(rules, card))] += (card_rank <= higher) + (card_rank <= lower)
            first = _FIRST_COPY + ((card_rank - higher - 1) * _COVERS + near) * 2 + (far == _UNSEEN)
            second = _SECOND_COPY + (card_rank - lower - 1) * _COVERS + (far if card_rank > higher else near)
            _note(buffer, found, first)
            found += card_rank > higher
            _note(buffer, found, second)
            found += card_rank > lower
    return found


@inline
def _note_runs(rules: CompiledRules, position: Position, buffer: FactBuffer, runs: int, found: int) -> int:
    """What each run lies on, what it blocks, and how far off a card is that it could move to."""
    beneath = twins = 0
    for index in range(runs - 1, -1, -1):  # each pile from the bottom up
        pile, first, length, cover = buffer.runs[unsigned(index)]
        card, on_floor = position.cards[unsigned(first)], first == position.starts[unsigned(pile)]
        parent = 0 if on_floor else position.cards[unsigned(first - 1)]
        if on_floor:
            beneath = twins = 0
        home, parent_key = _UNSEEN, unsigned(build_key(rules, card) + 1)
        for other in range(COLUMNS):
            home = min(home, _UNSEEN if other == pile else buffer.homes[parent_key, other])
        parents = 0 if rank(card) == rules.ranks else 4 if rules.alternate_colours else 8
        to_come = min(parents - buffer.on_table[parent_key], 2)
        blocked = 0
        for offset in range(length):
            blocked |= lower_in_suit(position.cards[unsigned(first + offset)])
        blocks = min(count_bits(beneath & blocked), 3) * 3 + min(count_bits(twins & blocked), 2)
        found = _note(buffer, found, _RUN_ON_CARD + rank(card) * _RANKS + rank(parent))
        found = _note(buffer, found, _RUN_LENGTH + rank(card) * 8 + min(length, 8) - 1)
        found = _note(
            buffer, found, _RUN_HOME + ((_UNSEEN if on_floor else cover) * _COVERS + home) * 3 + to_come
        )
        found = _note(buffer, found, _RUN_BLOCKS + rank(card) * 12 + blocks)
        for offset in range(length):
            bit = 1 << position.cards[unsigned(first + offset)]
            beneath, twins = beneath | bit, twins | beneath & bit
    return found


@kernel
def list_facts(rules: CompiledRules, position: Position, buffer: FactBuffer) -> int:
    """Write a position's facts into `buffer.facts`, padded to a multiple of four, and return how many."""
    buffer.covers.fill(_UNSEEN)
    buffer.homes.fill(_UNSEEN)
    buffer.on_table.fill(0)
    found, runs = _scan_piles(rules, position, buffer)
    found = _note_cards(rules, position, buffer, found)
    found = _note_runs(rules, position, buffer, runs, found)
    spaces = min(count_bits(empty_columns(position)), 4)
    found = _note(buffer, found, _STAGE + position.stock_size // COLUMNS * 5 + spaces)
    found = _note(buffer, found, _RESERVED + rank(position.tops[RESERVE]))
    for extra in range(3):
        _note(buffer, found + extra, 0)
    return (found + 3) // 4 * 4
