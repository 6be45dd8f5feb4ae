"""The moves that a search tries. These are shortcuts to a win, and prove nothing about a loss."""

from solitaire_env.engine.cards import KING, SUITS, rank
from solitaire_env.engine.compiled_rules import CompiledRules
from solitaire_env.engine.compiler import inline
from solitaire_env.engine.legality import Moves, build_key, ready_cards
from solitaire_env.engine.moves import FOUNDATION, detail_of, source_of, target_of
from solitaire_env.engine.position import Position, card_at
from solitaire_env.features.candidate_filter import is_awaited, is_candidate


@inline
def is_promising(rules: CompiledRules, position: Position, move: int, ordered: bool) -> bool:
    """Whether a search tries a legal move. It tries the candidates, and two more kinds of move.

    If column order matters (`ordered`), it tries every move that is not a take-back. In the endgame, it tries
    every take-back onto a card.
    """
    if source_of(move) != FOUNDATION:
        if ordered:
            return True
    elif position.stock_size == 0:
        return bool(position.runs[target_of(move)] > 0)
    return is_candidate(rules, position, move)


@inline
def has_purpose(rules: CompiledRules, position: Position, move: int) -> bool:
    """Whether a move that splits a run, or takes a card back, opens a way for some other card.

    One that does not can wait until it does. Where only single cards move, splitting is how runs travel.
    """
    source, target = source_of(move), target_of(move)
    if source == FOUNDATION:
        key = build_key(rules, detail_of(move))
        return is_awaited(position, key, target) or is_awaited(position, key - 1, target)
    if target == FOUNDATION or detail_of(move) == position.runs[source] or rules.longest_move == 1:
        return True
    uncovered = card_at(position, source, detail_of(move))
    if ready_cards(position) >> uncovered & 1:
        return True
    # A move onto a card covers as good a parent as it uncovers.
    return position.runs[target] == 0 and is_awaited(position, build_key(rules, uncovered), source)


@inline
def force_safe_move(position: Position, moves: Moves, count: int) -> int:
    """If a card can go up that no other needs as a parent, list only that move. Returns the new count."""
    lowest = KING
    for suit in range(len(SUITS)):
        lowest = min(lowest, position.foundations[suit, 1])
    for index in range(count):
        if target_of(moves[index]) != FOUNDATION:  # the moves up come first
            break
        if rank(position.tops[source_of(moves[index])]) <= lowest + 2:
            moves[0] = moves[index]
            return 1
    return count
