"""`Rules` as a record that kernels can read, and the table that maps actions to moves."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from .cards import MAX_CARDS, PACK_SIZE, decode_card
from .compiler import Records, dtype_of, member
from .moves import COLUMNS, MAX_RUN, MOVE_CODES, Move, encode_move
from .rules import Rules

_STOCK_LIMITS = {"never": -1, "stock-empty": 0, "anytime": MAX_CARDS}


@cache
def action_moves(rules: Rules) -> tuple[Move, ...]:
    """The action table: every move that the rules could ever allow. A move's index is its action."""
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


MAX_ACTIONS = len(action_moves(Rules(reserve="anytime")))


class CompiledRules:
    """The fields of `Rules` as numbers, and the action table in both directions."""

    opening_rows: int = member(np.int64)
    ranks: int = member(np.int64)
    deck_size: int = member(np.int64)
    longest_move: int = member(np.int64)
    alternate_colours: bool = member(np.bool_)
    kings_only: bool = member(np.bool_)
    deal_waits: bool = member(np.bool_)  # Dealing a row is allowed only when no forward move is left.
    # Moves to the reserve, and moves back from a foundation, are allowed while the stock has at most this
    # number of cards. -1 means never.
    reserve_stock: int = member(np.int64)
    take_back_stock: int = member(np.int64)
    move_of_action: NDArray[np.int16] = member(np.int16, MAX_ACTIONS)
    action_of_move: NDArray[np.int16] = member(np.int16, MOVE_CODES)


@cache
def compile_rules(rules: Rules) -> Records:
    """An array of one `CompiledRules`."""
    codes = [encode_move(move) for move in action_moves(rules)]
    records = np.zeros(1, dtype_of(CompiledRules))
    compiled: CompiledRules = records.view(np.recarray)[0]
    compiled.opening_rows = rules.opening_rows
    compiled.ranks = rules.ranks
    compiled.deck_size = rules.deck_size
    compiled.longest_move = MAX_RUN if rules.move_runs else 1
    compiled.alternate_colours = rules.build == "alternate-colour"
    compiled.kings_only = rules.empty_column == "king"
    compiled.deal_waits = rules.deal_when == "stuck"
    compiled.reserve_stock = _STOCK_LIMITS[rules.reserve]
    compiled.take_back_stock = _STOCK_LIMITS[rules.take_back]
    compiled.move_of_action[: len(codes)] = codes
    compiled.action_of_move[codes] = np.arange(len(codes))
    return records
