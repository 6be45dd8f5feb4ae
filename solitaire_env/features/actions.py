"""The features of a move itself and of its leading card. `relatives` defines the terms."""

from ..engine.cards import KING, NO_CARD, rank, suit
from ..engine.compiled_rules import CompiledRules
from ..engine.compiler import inline
from ..engine.compiler.intrinsics import unsigned
from ..engine.legality import ready_cards
from ..engine.moves import COLUMNS, FOUNDATION, RESERVE, source_of, target_of
from ..engine.position import Position
from .card_sets import contains
from .declarations import FeatureGroup, feature, scales_of
from .key_table import key_of
from .moves import cards_moved, leading_card
from .relatives import Relatives


class ActionFeatures(FeatureGroup):
    """In these meanings, "the card" is the leading card of the move, which is the highest card that moves."""

    deal: float = feature("Whether the move deals a row from the stock.")
    to_foundation: float = feature("Whether the move goes to a foundation.")
    to_reserve: float = feature("Whether the move goes to the reserve.")
    onto_card: float = feature("Whether the move goes onto a card in a column.")
    into_empty: float = feature("Whether the move goes into an empty column.")
    from_reserve: float = feature("Whether the move comes from the reserve.")
    from_foundation: float = feature("Whether the move comes from a foundation.")
    rank: float = feature("The rank of the card.", scale=KING)
    is_king: float = feature("Whether the card is a King.")
    is_low: float = feature("Whether the card is an Ace or a Two.")
    count: float = feature("The number of cards that move.", scale=4)
    splits_run: float = feature("Whether a part of the card's run stays behind.")
    same_suit: float = feature("Whether the card goes onto a card of its own suit in a column.")
    is_ready: float = feature("Whether the card is ready.")
    children_left: float = feature("The number of the card's children that are not on a foundation.", scale=4)
    children_near: float = feature("The summed nearness of the card's children that lead a run.")
    parents_near: float = feature("The summed nearness of the card's free parents.")
    twin_near: float = feature("The summed nearness of both copies of the card.")
    above_higher: float = feature("The card's rank − the top rank of its suit's higher foundation.", scale=6)
    above_lower: float = feature("The card's rank − the top rank of its suit's lower foundation.", scale=6)


_SCALE = scales_of(ActionFeatures)


@inline
def describe_action(
    rules: CompiledRules, position: Position, relatives: Relatives, move: int, out: ActionFeatures
) -> None:
    """Describe any move except the one that deals a row."""
    source, target = source_of(move), target_of(move)
    card = leading_card(position, move)
    key = key_of(rules, card)
    parent = position.tops[target] if target < COLUMNS else NO_CARD
    out.to_foundation = target == FOUNDATION
    out.to_reserve = target == RESERVE
    out.onto_card = parent != NO_CARD
    out.into_empty = target < COLUMNS and parent == NO_CARD
    out.from_reserve = source == RESERVE
    out.from_foundation = source == FOUNDATION
    out.rank = rank(card) / _SCALE.rank
    out.is_king = rank(card) == KING
    out.is_low = rank(card) <= 2
    out.count = cards_moved(move) / _SCALE.count
    out.splits_run = source != FOUNDATION and cards_moved(move) < position.runs[source]
    out.same_suit = parent != NO_CARD and suit(parent) == suit(card)
    out.is_ready = contains(ready_cards(position), card)
    out.children_left = relatives.not_up[unsigned(key - 1)] / _SCALE.children_left
    out.children_near = relatives.leading[unsigned(key - 1)]
    out.parents_near = relatives.free[unsigned(key + 1)]
    out.twin_near = relatives.copies[unsigned(card)]
    out.above_higher = (rank(card) - position.foundations[suit(card), 0]) / _SCALE.above_higher
    out.above_lower = (rank(card) - position.foundations[suit(card), 1]) / _SCALE.above_lower
