"""The weighted scores of `greedy` and of the searches, and the moves that a search tries.

The weights were set by hand, then refined on validation deals. Pruning finds wins sooner, but a pruned search
cannot prove a loss.
"""

from typing import NamedTuple

from solitaire_env.board.candidates import is_awaited, is_candidate
from solitaire_env.engine.cards import KING, SUITS, rank
from solitaire_env.engine.compiler import inline
from solitaire_env.engine.legality import Moves, build_key, ready_cards
from solitaire_env.engine.moves import FOUNDATION, detail_of, source_of, target_of
from solitaire_env.engine.position import Position, card_at
from solitaire_env.engine.rules import CompiledRules, Rules
from solitaire_env.features.declarations import Floats
from solitaire_env.features.measures import weights_for

DEALING_SCALE = 0.3
"""Turns the dealing score into roughly the logit of a game's result."""


class Scores(NamedTuple):
    """Weights for the measures."""

    greedy: Floats
    dealing: Floats
    """How good a position is to deal from."""
    heuristic: Floats
    """Added to the dealing score, this gives a position's priority in the search."""
    endgame: Floats
    """How close a position with an empty stock is to a win."""
    dealing_count_penalty: float
    endgame_count_penalty: float
    """The priority that a position loses each time that the number of nodes in its bucket doubles."""


def scores_for(rules: Rules) -> Scores:
    return _MOVING_RUNS if rules.move_runs else _MOVING_CARDS


# fmt: off
_MOVING_RUNS = Scores(
    greedy=weights_for(
        cards_up=4.2, breaks=-13.7, break_ranks=-0.1, breaks_over_lower=-0.2, ready_nearness=2.4,
        empty_columns=7.7, reserve=-2.1, foundation_spread=-0.4, moves_up=0.2, moves_forward=2.1,
        moves_sideways=-0.1, moves_emptying=0.2,
    ),
    dealing=weights_for(
        cards_up=0.21, breaks=-0.31, break_ranks=-0.1, breaks_over_lower=-0.11, burial=-0.04,
        ready_nearness=0.06, empty_columns=-0.07, shallowness=-0.11, bottom_ranks=-0.06, top_runs=-0.018,
        foundation_spread=0.02,
    ),
    heuristic=weights_for(
        empty_columns=0.17, shallowness=0.11, moves_up=0.04, moves_forward=0.16, moves_sideways=-0.02,
    ),
    endgame=weights_for(
        cards_up=4.5, breaks=-7, breaks_over_lower=-1, burial=-0.1, ready_nearness=1.8, empty_columns=2.5,
        shallowness=0.3, top_runs=-0.1, reserve=-0.8, moves_forward=1.2, moves_sideways=-0.2,
    ),
    dealing_count_penalty=0.22,
    endgame_count_penalty=15.0,
)
_MOVING_CARDS = Scores(
    greedy=weights_for(
        cards_up=6.7, breaks=-3.3, break_ranks=-0.1, breaks_over_lower=-0.2, over_lower=-0.3,
        over_own_suit=-0.8, burial=-0.8, ready_nearness=0.8, empty_columns=4.5, shallowness=0.2,
        bottom_ranks=0.6, reserve=-1.1, foundation_spread=-0.1, moves_up=0.6, moves_forward=1.3,
        moves_sideways=0.5, moves_emptying=-0.3,
    ),
    dealing=weights_for(
        cards_up=0.2, breaks=-0.2, breaks_over_lower=-0.1, over_lower=-0.02, over_own_suit=-0.04,
        burial=-0.1, ready_nearness=0.1, empty_columns=0.2, shallowness=0.2, bottom_ranks=0.1, reserve=-0.2,
    ),
    heuristic=weights_for(
        empty_columns=0.1, moves_up=0.06, moves_forward=0.1, moves_sideways=0.01, moves_emptying=0.1,
    ),
    endgame=weights_for(
        cards_up=1, breaks=-1, breaks_over_lower=-0.5, over_lower=-0.1, over_own_suit=-0.2, burial=-0.5,
        ready_nearness=0.5, empty_columns=1.5, shallowness=1, bottom_ranks=0.5, reserve=-1, moves_up=0.3,
        moves_forward=0.5, moves_sideways=0.05, moves_emptying=0.5,
    ),
    dealing_count_penalty=0.15,
    endgame_count_penalty=1.5,
)
# fmt: on


@inline
def is_promising(rules: CompiledRules, position: Position, move: int, ordered: bool) -> bool:
    """Whether a search tries a legal move. It tries the candidates, and two more kinds of move.

    If column order matters (`ordered`), it tries every move that is not a take-back. In the endgame, it tries
    every take-back onto a card.
    """
    is_take_back = source_of(move) == FOUNDATION
    if ordered and not is_take_back:
        return True
    if is_take_back and position.stock_size == 0:
        return bool(position.runs[target_of(move)] > 0)
    return is_candidate(rules, position, move)


@inline
def _is_ready(position: Position, card: int) -> bool:
    """Whether a foundation would accept the card now."""
    return bool((ready_cards(position) >> card) & 1)


@inline
def has_purpose(rules: CompiledRules, position: Position, move: int) -> bool:
    """Whether a move that splits a run, or takes a card back, enables a move of another card.

    Otherwise it can be postponed until it does. Where only single cards move, every split is needed.
    """
    source = source_of(move)
    target = target_of(move)
    if source == FOUNDATION:
        key = build_key(rules, detail_of(move))
        return is_awaited(position, key, target) or is_awaited(position, key - 1, target)
    if target == FOUNDATION or rules.longest_move == 1:
        return True
    if detail_of(move) == position.runs[source]:  # The whole run moves.
        return True
    uncovered = card_at(position, source, detail_of(move))
    if _is_ready(position, uncovered):
        return True
    # A move onto a card covers a parent that is equivalent to the one it uncovers, so it gains nothing.
    return position.runs[target] == 0 and is_awaited(position, build_key(rules, uncovered), source)


@inline
def force_safe_move(position: Position, moves: Moves, count: int) -> int:
    """Keep only a foundation move of a card that no other needs as a parent, if any. Returns the count."""
    lowest = KING  # This becomes the height of the lowest foundation.
    for suit in range(len(SUITS)):
        lowest = min(lowest, position.foundations[suit, 1])
    for index in range(count):
        if target_of(moves[index]) != FOUNDATION:  # Foundation moves are listed first.
            break
        if rank(position.tops[source_of(moves[index])]) <= lowest + 2:
            moves[0] = moves[index]
            return 1
    return count
