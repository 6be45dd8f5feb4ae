"""`Rules` in the form that kernels read, with the table of actions that follows from them."""

from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._cards import MAX_CARDS, PACK_SIZE, decode_card
from ._moves import COLUMNS, MAX_RUN, MOVE_CODES, Move, encode_move
from ._rules import Rules

MAX_ACTIONS = 1362

RULEBOOK = np.dtype(
    [
        ("opening_rows", np.int64),
        ("ranks", np.int64),
        ("longest_move", np.int64),
        ("alternate_colours", np.bool_),
        ("kings_only", np.bool_),
        ("deal_waits", np.bool_),
        # These two are allowed while the stock has at most so many cards; -1 is never.
        ("reserve_stock", np.int64),
        ("take_back_stock", np.int64),
        ("action_count", np.int64),
        ("move_of_action", np.int16, MAX_ACTIONS),
        ("action_of_move", np.int16, MOVE_CODES),
    ],
    align=True,
)
Rulebook: TypeAlias = Any
"""A record of dtype `RULEBOOK`."""

_STOCK_LIMITS = {"never": -1, "stock-empty": 0, "anytime": MAX_CARDS}


@cache
def action_table(rules: Rules) -> tuple[Move, ...]:
    """Every move that the rules could ever allow. A move's place here is its action."""
    columns = range(COLUMNS)
    counts = range(1, MAX_RUN + 1 if rules.move_runs else 2)
    moves = [Move(a, b, count) for a in columns for b in columns if a != b for count in counts]
    moves += [Move(column, "foundation") for column in columns]
    if rules.reserve != "never":
        moves += [Move(column, "reserve", count) for column in columns for count in counts]
        moves += [Move("reserve", column, count) for column in columns for count in counts]
        moves += [Move("reserve", "foundation")]
    if rules.take_back != "never":
        cards = [decode_card(code) for code in range(1, PACK_SIZE + 1)]
        moves += [Move("foundation", column, card=card) for card in cards for column in columns]
    return (*moves, Move.parse("deal"))


@cache
def rulebook(rules: Rules) -> NDArray[np.void]:
    """An array of one `RULEBOOK`; Numba takes an array much faster than a lone record."""
    codes = [encode_move(move) for move in action_table(rules)]
    books = np.zeros(1, RULEBOOK)
    book = books[0]
    book["opening_rows"] = rules.opening_rows
    book["ranks"] = rules.ranks
    book["longest_move"] = MAX_RUN if rules.move_runs else 1
    book["alternate_colours"] = rules.build == "alternate-colour"
    book["kings_only"] = rules.empty_column == "king"
    book["deal_waits"] = rules.deal_when == "stuck"
    book["reserve_stock"] = _STOCK_LIMITS[rules.reserve]
    book["take_back_stock"] = _STOCK_LIMITS[rules.take_back]
    book["action_count"] = len(codes)
    book["move_of_action"][: len(codes)] = codes
    book["action_of_move"][codes] = np.arange(len(codes))
    return books
