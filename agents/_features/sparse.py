"""The learned value's inputs: a position as a list of facts, each a row of an embedding table.

No fact names a suit or a column, so all that is learned holds for every suit and column order. A card's
cover is the number of runs on top of its own.
"""

from typing import Any, TypeAlias

import numpy as np

from solitaire_env.engine._cards import PACK_SIZE, card_of, rank
from solitaire_env.engine._jit import inline, kernel
from solitaire_env.engine._legality import empty_columns
from solitaire_env.engine._machine import count_bits, unsigned
from solitaire_env.engine._moves import COLUMNS, PILES, RESERVE
from solitaire_env.engine._position import Position, rung
from solitaire_env.engine._rulebook import Rulebook

from .measures import lower_in_suit

_DEEPEST = 6  # covers beyond this count as this
_UNSEEN = _DEEPEST + 1  # the cover of a card that is not on the table
_COVERS = _UNSEEN + 1
STAGES = 13
"""Rows left in the stock: 0 to 12."""

# Each kind of fact has a block of rows, one for each combination of the things named. Row 0 is padding.
_FIRST_COPY = 1  # a card's distance from the higher foundation, its cover, whether its twin is unseen
_SECOND_COPY = _FIRST_COPY + 13 * _COVERS * 2  # its distance from the lower foundation, its cover
_RUN_ON_CARD = _SECOND_COPY + 13 * _COVERS  # the rank that leads a run, the rank beneath
_RUN_LENGTH = _RUN_ON_CARD + 14 * 14  # the rank that leads a run, its length
_RUN_HOME = _RUN_LENGTH + 14 * 8  # a run's cover, the least cover of a free parent, parents in the stock
_RUN_BLOCKS = _RUN_HOME + _COVERS * _COVERS * 3  # the leading rank, cards and pairs that the run blocks
_COLUMN_RUNS = _RUN_BLOCKS + 14 * 4 * 3  # the stage, a column's runs
_COLUMN_TOP = _COLUMN_RUNS + STAGES * 10  # a column's top rank, its runs
_FOUNDATION_PAIR = _COLUMN_TOP + 14 * 4  # a suit's two top ranks
_STAGE = _FOUNDATION_PAIR + 14 * 14  # the stage, the empty columns
_RESERVED = _STAGE + STAGES * 5  # the reserve's top rank
FACT_COUNT = _RESERVED + 14

MAX_FACTS = 2 * PACK_SIZE + 4 * 2 * PACK_SIZE + 32

SURVEY = np.dtype(
    [
        ("facts", np.int16, MAX_FACTS),
        ("covers", np.int8, (PACK_SIZE + 1, 2)),  # of each card's two copies, the lesser first
        ("homes", np.int8, (64, PILES)),  # for each rung and pile, the least cover of a run's top card
        ("on_table", np.int8, 64),  # cards of each rung that are not in the stock
        ("runs", np.int8, (2 * PACK_SIZE, 4)),  # each run's pile, first index, length and cover
    ],
    align=True,
)
Survey: TypeAlias = Any
"""A record of dtype `SURVEY`: the facts, and room to work them out."""


@inline
def _note(survey: Survey, found: int, fact: int) -> int:
    survey.facts[unsigned(found)] = fact
    return found + 1


@inline
def _survey_piles(rules: Rulebook, position: Position, survey: Survey) -> tuple[int, int]:
    """Find the runs and covers, and note the facts about columns. Returns the counts of facts and runs."""
    found = runs = 0
    for pile in range(PILES):
        start, end = position.starts[pile], position.starts[pile + 1]
        above, length, first_run = -2, 0, runs
        for depth in range(end - start):
            card = position.cards[unsigned(end - 1 - depth)]
            step = rung(rules, card)
            tops_run = step != above + 1
            runs += tops_run
            above, length = step, 1 if tops_run else length + 1
            cover = min(runs - first_run - 1, _DEEPEST)
            run = survey.runs[unsigned(runs - 1)]
            run[0], run[1], run[2], run[3] = pile, end - 1 - depth, length, cover
            homes, covers = survey.homes[unsigned(step)], survey.covers[unsigned(card)]
            homes[pile] = min(homes[pile], cover if tops_run else _UNSEEN)
            covers[0], covers[1] = min(covers[0], cover), max(covers[0], cover)
            survey.on_table[unsigned(step)] += 1
        if pile != RESERVE:
            count = runs - first_run
            found = _note(survey, found, _COLUMN_RUNS + position.stock_size // COLUMNS * 10 + min(count, 9))
            found = _note(survey, found, _COLUMN_TOP + rank(position.tops[pile]) * 4 + min(count, 3))
    return found, runs


@inline
def _note_cards(rules: Rulebook, position: Position, survey: Survey, found: int) -> int:
    """How soon the foundations need each card, and how deep it lies."""
    for suit in range(4):
        higher, lower = position.foundations[suit, 0], position.foundations[suit, 1]
        found = _note(survey, found, _FOUNDATION_PAIR + higher * 14 + lower)
        for card_rank in range(1, rules.ranks + 1):
            card = card_of(card_rank, suit)
            near, far = survey.covers[unsigned(card), 0], survey.covers[unsigned(card), 1]
            survey.on_table[unsigned(rung(rules, card))] += (card_rank <= higher) + (card_rank <= lower)
            first = _FIRST_COPY + ((card_rank - higher - 1) * _COVERS + near) * 2 + (far == _UNSEEN)
            second = _SECOND_COPY + (card_rank - lower - 1) * _COVERS + (far if card_rank > higher else near)
            _note(survey, found, first)
            found += card_rank > higher
            _note(survey, found, second)
            found += card_rank > lower
    return found


@inline
def _note_runs(rules: Rulebook, position: Position, survey: Survey, runs: int, found: int) -> int:
    """What each run lies on, what it blocks, and how far off a card is that it could move to."""
    beneath = twins = 0
    for index in range(runs - 1, -1, -1):  # each pile from the bottom up
        pile, first, length, cover = survey.runs[unsigned(index)]
        card, on_floor = position.cards[unsigned(first)], first == position.starts[unsigned(pile)]
        parent = 0 if on_floor else position.cards[unsigned(first - 1)]
        if on_floor:
            beneath = twins = 0
        home, parent_rung = _UNSEEN, unsigned(rung(rules, card) + 1)
        for other in range(COLUMNS):
            home = min(home, _UNSEEN if other == pile else survey.homes[parent_rung, other])
        parents = 0 if rank(card) == rules.ranks else 4 if rules.alternate_colours else 8
        to_come = min(parents - survey.on_table[parent_rung], 2)
        blocked = 0
        for offset in range(length):
            blocked |= lower_in_suit(position.cards[unsigned(first + offset)])
        blocks = min(count_bits(beneath & blocked), 3) * 3 + min(count_bits(twins & blocked), 2)
        found = _note(survey, found, _RUN_ON_CARD + rank(card) * 14 + rank(parent))
        found = _note(survey, found, _RUN_LENGTH + rank(card) * 8 + min(length, 8) - 1)
        found = _note(
            survey, found, _RUN_HOME + ((_UNSEEN if on_floor else cover) * _COVERS + home) * 3 + to_come
        )
        found = _note(survey, found, _RUN_BLOCKS + rank(card) * 12 + blocks)
        for offset in range(length):
            bit = 1 << position.cards[unsigned(first + offset)]
            beneath, twins = beneath | bit, twins | beneath & bit
    return found


@kernel
def list_facts(rules: Rulebook, position: Position, survey: Survey) -> int:
    """Write a position's facts into `survey.facts`, padded to a multiple of four, and return how many."""
    survey.covers.fill(_UNSEEN)
    survey.homes.fill(_UNSEEN)
    survey.on_table.fill(0)
    found, runs = _survey_piles(rules, position, survey)
    found = _note_cards(rules, position, survey, found)
    found = _note_runs(rules, position, survey, runs, found)
    spaces = min(count_bits(empty_columns(position)), 4)
    found = _note(survey, found, _STAGE + position.stock_size // COLUMNS * 5 + spaces)
    found = _note(survey, found, _RESERVED + rank(position.tops[RESERVE]))
    for extra in range(3):
        _note(survey, found + extra, 0)
    return (found + 3) // 4 * 4
