"""The features of a card that is on top of a pile before or after a move. `relatives` defines the terms."""

from ..engine.cards import NO_CARD, rank, suit
from ..engine.compiled_rules import CompiledRules
from ..engine.compiler import inline
from ..engine.compiler.intrinsics import unsigned
from ..engine.position import Position
from .declarations import FeatureGroup, feature, scales_of
from .key_table import key_of
from .nearness import nearness
from .relatives import Relatives


class TopCardFeatures(FeatureGroup):
    children_near: float = feature("The summed nearness of its children that lead a run.")
    rivals_near: float = feature(
        "The summed nearness of the free cards with the same children, which may include the card itself."
    )
    up_near: float = feature("1 / (its rank − the top rank of the highest foundation that still needs it).")
    children_unseen: float = feature("The number of its children in the stock.", scale=4)
    parents_unseen: float = feature("The number of its parents in the stock.", scale=4)


_SCALE = scales_of(TopCardFeatures)


@inline
def describe_top_card(
    rules: CompiledRules, position: Position, relatives: Relatives, card: int, out: TopCardFeatures
) -> None:
    """Describe `card` as it lies in `position`. For `NO_CARD`, nothing is written."""
    if card == NO_CARD:
        return
    key = key_of(rules, card)
    higher_top = position.foundations[unsigned(suit(card)), 0]
    lower_top = position.foundations[unsigned(suit(card)), 1]
    foundation_top = higher_top if rank(card) > higher_top else lower_top
    out.children_near = relatives.leading[unsigned(key - 1)]
    out.rivals_near = relatives.free[unsigned(key)]
    out.up_near = nearness(max(rank(card) - foundation_top - 1, 0))
    out.children_unseen = relatives.unseen[unsigned(key - 1)] / _SCALE.children_unseen
    out.parents_unseen = relatives.unseen[unsigned(key + 1)] / _SCALE.parents_unseen
