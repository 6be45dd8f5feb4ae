"""Messages that say why a move is illegal. Only the kernels decide whether it is.

The text envs quote these messages in their prompts, so the messages must not change.
"""

from .cards import RANKS, Card
from .layout import Layout, Pile, is_built
from .moves import Move
from .rules import Rules


def explain(layout: Layout, move: Move) -> str:
    """The reason why `move` is illegal. The caller must know that it is."""
    rules = layout.rules
    if not (any(layout.tableau) or layout.reserve or layout.stock):
        return "the game is won"
    if move.source == "stock":
        return "dealing waits until no forward move is left" if layout.stock else "the stock is empty"
    if move.source == move.target:
        return "the cards are already there"
    if "reserve" in (move.source, move.target) and rules.reserve == "never":
        return "this game has no reserve"
    if move.card:
        return _cannot_come_back(layout, move) or _cannot_land(layout, move, move.card)
    pile = layout.tableau[move.source] if isinstance(move.source, int) else layout.reserve
    return _cannot_lift(rules, move, pile) or _cannot_land(layout, move, pile[-move.count])


def _cannot_come_back(layout: Layout, move: Move) -> str | None:
    if layout.rules.take_back == "never":
        return "cards never come back from a foundation in this game"
    if layout.rules.take_back == "stock-empty" and layout.stock:
        return "cards come back from a foundation only once the stock is empty"
    if move.card not in layout.foundation_tops:
        return f"{move.card} is not on top of a foundation"
    if move.target == "reserve":
        return "a card from a foundation goes only to a column"
    return None


def _cannot_lift(rules: Rules, move: Move, pile: Pile) -> str | None:
    name = f"column {move.source}" if isinstance(move.source, int) else "the reserve"
    if len(pile) < move.count:
        return f"{name} has fewer than {move.count} cards" if pile else f"{name} is empty"
    if move.count > 1 and not rules.move_runs:
        return "only one card moves at a time in this game"
    for depth in range(1, move.count):
        card, parent = pile[-depth], pile[-depth - 1]
        if not is_built(rules, card, parent):
            return f"the cards are not a run: {card} is not built on {parent}"
    return None


def _cannot_land(layout: Layout, move: Move, card: Card) -> str:
    if move.target == "foundation":
        return f"no foundation is ready for {card}"
    if not isinstance(move.target, int):
        return "the reserve is taken" if layout.reserve else "the reserve opens only once the stock is empty"
    column = layout.tableau[move.target]
    if not column:
        return f"an empty column takes only rank {RANKS[layout.rules.ranks - 1]}, not {card}"
    needs = "one rank lower"
    if layout.rules.build == "alternate-colour":
        needs += " and of the other colour"
    return f"{card} does not go on {column[-1]}: it must be {needs}"
