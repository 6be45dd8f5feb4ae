"""The moves that a search tries. Pruning finds wins sooner, but a pruned search cannot prove a loss."""

from solitaire_env.board.candidates import is_awaited, is_candidate
from solitaire_env.engine.cards import KING, SUITS, rank
from solitaire_env.engine.compiled_rules import CompiledRules
from solitaire_env.engine.compiler import inline
from solitaire_env.engine.legality import Moves, build_key, ready_cards
from solitaire_env.engine.moves import FOUNDATION, detail_of, source_of, target_of
from solitaire_env.engine.position import Position, card_at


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
    """Whether a move that splits a run, or takes a card back, enables a move of another card.

    Otherwise it can be postponed until it does. Where only single cards move, every split is needed.
    """
    source = source_of(move)
    target = target_of(move)
    if source == FOUNDATION:
        key = build_key(rules, detail_of(move))
        return is_awaited(position, key, target) or is_awaited(position, key - 1, target)
    if target == FOUNDATION or detail_of(move) == position.runs[source] or rules.longest_move == 1:
        return True
    uncovered = card_at(position, source, detail_of(move))
    if ready_cards(position) >> uncovered & 1:
        return True
    # A move onto a card covers a parent that is equivalent to the one it uncovers, so it gains nothing.
    return position.runs[target] == 0 and is_awaited(position, build_key(rules, uncovered), source)


@inline
def force_safe_move(position: Position, moves: Moves, count: int) -> int:
    """Keep only a foundation move of a card that no other needs as a parent, if any. Returns the count."""
    lowest = KING
    for suit in range(len(SUITS)):
        lowest = min(lowest, position.foundations[suit, 1])
    for index in range(count):
        if target_of(moves[index]) != FOUNDATION:  # Foundation moves are listed first.
            break
        if rank(position.tops[source_of(moves[index])]) <= lowest + 2:
            moves[0] = moves[index]
            return 1
    return count
