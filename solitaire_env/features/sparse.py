"""The learned value's inputs: a position as a list of facts, each of which is a row of an embedding table.

No fact names a suit or a column, so what the value learns holds for every order of suits and of columns.
`covers` defines cover and home. In a fact, a cover counts as at most 6, and 7 means that the card is in no
pile. The value adds the rows in float32, so the order of the facts is part of its definition.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine.cards import KING, MAX_CARDS, NO_CARD, SUITS, card_of, rank
from ..engine.compiler import dtype_of, inline, kernel, member
from ..engine.compiler.intrinsics import count_bits, local_record, unsigned
from ..engine.legality import BUILD_KEYS, empty_columns
from ..engine.moves import COLUMNS, PILES, RESERVE
from ..engine.position import Position, Small
from ..engine.rules import CompiledRules
from .covers import ABSENT, COVERS, Covers, card_covers, find_covers, home_cover
from .declarations import clear
from .queries import below_in_suit, key_of
from .runs import TOP_RUNS, Runs, leader, run_count, scan_runs, top_card

STAGES = MAX_CARDS // COLUMNS
"""The number of stages. The stage of a position is the number of rows left in the stock, from 0 to 12."""

_PADDING = 0  # The row of the table that stands for no fact.
_RANKS = KING + 1  # Rank 0 stands for no card.
_COVERS = 8
_NO_COVER = _COVERS - 1


class FactKind(NamedTuple):
    """A kind of fact. It has one row of the table for each combination of its up to three quantities."""

    name: str
    sizes: tuple[int, ...]
    """The number of values of each quantity."""
    meaning: str


class _Block(NamedTuple):
    """Where the rows of one kind of fact are in the table."""

    first_row: int
    second_size: int
    third_size: int


FACT_KINDS: list[FactKind] = []


def _rows_declared() -> int:
    return _PADDING + 1 + sum(math.prod(kind.sizes) for kind in FACT_KINDS)


def _declare(name: str, sizes: tuple[int, ...], meaning: str) -> _Block:
    """Give the next rows of the table to a kind of fact."""
    second_size, third_size = (*sizes, 1, 1)[1:3]
    block = _Block(_rows_declared(), second_size, third_size)
    FACT_KINDS.append(FactKind(name, sizes, meaning))
    return block


_FIRST_COPY = _declare(
    "first_copy",
    (KING, _COVERS, 2),
    "For each card that the higher foundation of its suit still needs: the cards that must go up before it; "
    "the cover of its nearer copy; whether its other copy is in no pile.",
)
_SECOND_COPY = _declare(
    "second_copy",
    (KING, _COVERS),
    "For each card that the lower foundation of its suit still needs: the cards that must go up before it; "
    "the cover of the copy that is left for that foundation.",
)
_RUN_ON_CARD = _declare(
    "run_on_card", (_RANKS, _RANKS), "For each run: its leading rank; the rank of the card under it."
)
_RUN_LENGTH = _declare("run_length", (_RANKS, 8), "For each run: its leading rank; its length, at most 8.")
_RUN_HOME = _declare(
    "run_home",
    (_COVERS, _COVERS, 3),
    "For each run: its cover, or 7 at the bottom of a pile; the cover of its nearest home; its parents in "
    "the stock, at most 2.",
)
_RUN_BLOCKS = _declare(
    "run_blocks",
    (_RANKS, 4, 3),
    "For each run: its leading rank; the different cards under it that are lower than one of its cards of "
    "the same suit, at most 3; how many of these have both copies under it, at most 2.",
)
_COLUMN_RUNS = _declare("column_runs", (STAGES, 10), "For each column: the stage; its runs, at most 9.")
_COLUMN_TOP = _declare("column_top", (_RANKS, 4), "For each column: its top rank; its runs, at most 3.")
_FOUNDATION_PAIR = _declare(
    "foundation_pair", (_RANKS, _RANKS), "For each suit: the top ranks of its higher and lower foundation."
)
_STAGE = _declare("stage", (STAGES, 5), "The stage; the number of empty columns, at most 4.")
_RESERVE_TOP = _declare("reserve_top", (_RANKS,), "The top rank of the reserve.")

FACT_COUNT = _rows_declared()
MAX_FACTS = (1 + 4) * MAX_CARDS + 4 * COLUMNS  # A card has one fact and a run has four. Few others exist.


class FactBuffer:
    """The facts of a position, and scratch buffers for computing them."""

    facts: NDArray[np.int16] = member(np.int16, MAX_FACTS)
    runs: Runs = member(dtype_of(Runs))
    covers: Covers = member(COVERS)
    unseen: Small = member(np.int8, BUILD_KEYS)  # The number of cards in the stock, by build key.


FACT_BUFFER = dtype_of(FactBuffer)


@kernel
def list_facts(rules: CompiledRules, position: Position, buffer: FactBuffer) -> int:
    """Write a position's facts into `buffer.facts`, padded to a multiple of four, and return their number."""
    tops = local_record(TOP_RUNS)
    scan_runs(rules, position, buffer.runs, tops)
    find_covers(buffer.runs, tops, buffer.covers)
    stage = position.stock_size // COLUMNS
    count = 0
    for column in range(COLUMNS):
        runs = run_count(buffer.runs, tops, column)
        count = _append(buffer, count, _row(_COLUMN_RUNS, stage, min(runs, 9)))
        count = _append(buffer, count, _row(_COLUMN_TOP, rank(position.tops[column]), min(runs, 3)))
    count = _append_card_facts(rules, position, buffer, count)
    for pile in range(PILES - 1, -1, -1):
        count = _append_run_facts(pile, buffer, count)
    count = _append(buffer, count, _row(_STAGE, stage, min(count_bits(empty_columns(position)), 4)))
    count = _append(buffer, count, _row(_RESERVE_TOP, rank(position.tops[RESERVE]), 0))
    for extra in range(3):
        _append(buffer, count + extra, _PADDING)
    return (count + 3) // 4 * 4


@inline
def _append_card_facts(rules: CompiledRules, position: Position, buffer: FactBuffer, count: int) -> int:
    """Append how soon the foundations need each card and how deep it lies, and fill `buffer.unseen`."""
    clear(buffer.unseen)
    for suit in range(len(SUITS)):
        higher, lower = int(position.foundations[suit, 0]), int(position.foundations[suit, 1])
        count = _append(buffer, count, _row(_FOUNDATION_PAIR, higher, lower))
        for card_rank in range(lower + 1, rules.ranks + 1):
            card = card_of(card_rank, suit)
            near, far = card_covers(buffer.runs, buffer.covers, card)
            near, far = _fact_cover(near), _fact_cover(far)
            needed_twice = card_rank > higher
            first_copy = _row(_FIRST_COPY, card_rank - higher - 1, near, int(far == _NO_COVER))
            second_copy = _row(_SECOND_COPY, card_rank - lower - 1, far if needed_twice else near)
            count = _append_if(needed_twice, buffer, count, first_copy)
            count = _append(buffer, count, second_copy)
            in_piles = int(near != _NO_COVER) + int(far != _NO_COVER)
            buffer.unseen[unsigned(key_of(rules, card))] += 1 + int(needed_twice) - in_piles
    return count


@inline
def _append_run_facts(pile: int, buffer: FactBuffer, count: int) -> int:
    """Append what each run of a pile lies on, what it blocks and where it could go, from the bottom up."""
    runs = buffer.runs
    cards_beneath = pairs_beneath = 0
    card_beneath = NO_CARD
    top_run = runs.starts[unsigned(pile)]
    for run in range(runs.starts[unsigned(pile + 1)] - 1, top_run - 1, -1):
        cards = runs.cards[unsigned(run)]
        leading_rank = rank(leader(cards))
        lower_cards = below_in_suit(cards)
        key = runs.parent_keys[unsigned(run)]

        own_cover = _NO_COVER if card_beneath == NO_CARD else min(run - top_run, _NO_COVER - 1)
        home = _fact_cover(home_cover(buffer.covers, key, pile))
        unseen_parents = min(buffer.unseen[unsigned(key)], 2)
        blocked_cards = min(count_bits(cards_beneath & lower_cards), 3)
        blocked_pairs = min(count_bits(pairs_beneath & lower_cards), 2)
        count = _append(buffer, count, _row(_RUN_ON_CARD, leading_rank, rank(card_beneath)))
        count = _append(buffer, count, _row(_RUN_LENGTH, leading_rank, min(count_bits(cards), 8) - 1))
        count = _append(buffer, count, _row(_RUN_HOME, own_cover, home, unseen_parents))
        count = _append(buffer, count, _row(_RUN_BLOCKS, leading_rank, blocked_cards, blocked_pairs))

        pairs_beneath |= cards_beneath & cards
        cards_beneath |= cards
        card_beneath = top_card(cards)
    return count


@inline
def _fact_cover(cover: int) -> int:
    """Convert a cover from `Covers` to the cover in a fact."""
    return _NO_COVER if cover == ABSENT else min(cover, _NO_COVER - 1)


@inline
def _row(block: _Block, first: int, second: int, third: int = 0) -> int:
    """The row of the table for the fact with these quantities."""
    return block.first_row + (first * block.second_size + second) * block.third_size + third


@inline
def _append(buffer: FactBuffer, count: int, row: int) -> int:
    """Append a fact to the first `count`, and return the new count."""
    buffer.facts[unsigned(count)] = row
    return count + 1


@inline
def _append_if(condition: bool, buffer: FactBuffer, count: int, row: int) -> int:
    """Append a fact if `condition` holds, without a branch that the processor would mispredict."""
    buffer.facts[unsigned(count)] = row
    return count + condition
