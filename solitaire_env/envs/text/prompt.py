"""The text of a prompt. It is part of the `Text-v0` ids, so no word of it may change.

That includes the reasons in `engine/refusals.py`, which a prompt quotes. The tests pin both.
"""

from collections.abc import Iterable, Sequence

from ...engine.cards import RANKS, Card
from ...engine.moves import IllegalMoveError, Move
from ...engine.rules import Rules
from ...render.game import Game

MAX_PROMPT_LENGTH = 8192
"""In characters. The legal moves need up to 5,120; the rules, the feedback and the cards need the rest."""
_PLAYED_SHOWN = 20

_NO_REPEATS = "A move may not repeat a position seen since the last deal, even with the columns reordered."
HOW_TO_ANSWER = (
    "End your reply with one or more moves, as <answer>MOVE, MOVE, ...</answer>. "
    "They are played in order, until one is illegal or a deal has been played."
)
LEGAL_MOVES = "Legal moves now: {}"
TOO_LONG = "Your reply is longer than the limit of {} characters."
NOT_A_MOVE = 'Stopped: "{}" is not a move.'
NO_MOVE = "Your reply has no move."
REST_AFTER_DEAL = "The rest was not played, because a deal changes the table."
REST_AFTER_END = "The rest was not played, because the game ended."
WON = "Game over: you won."
NO_MOVE_LEFT = "Game over: you lost, because no move is left."
TOO_MANY_ILLEGAL = "Game over: you lost, because too many replies had no legal move."
MOVE_LIMIT = "Game over: you reached the limit on moves."


def rules_text(rules: Rules, allow_repeats: bool) -> str:
    """The rules, with the notation of each kind of move."""
    ranks = RANKS[: rules.ranks]
    colour = "of the other colour" if rules.build == "alternate-colour" else "of any suit"
    height = "1 card" if rules.opening_rows == 1 else f"{rules.opening_rows} cards"
    lines = [
        f"You are playing solitaire with two packs, {rules.deck_size} cards in all. A card is a rank "
        f"(from low to high: {' '.join(ranks)}) and a suit (black: C S, red: D H).",
        "You win by moving every card to the foundations: two for each suit, built up in suit from A to "
        f"{ranks[-1]}. You lose when the stock is empty and no move is left.",
        f"The columns t0 to t7 start with {height} each. A column's top card is listed last.",
        f"A card fits on a card that is one rank higher and {colour}.",
        "Moves:",
        "- t2>f moves the top card of t2 to a foundation.",
        _column_rule(rules),
        _reserve_rule(rules),
        _take_back_rule(rules),
        _deal_rule(rules),
        "" if allow_repeats else _NO_REPEATS,
    ]
    return "\n".join(filter(None, lines))


def _column_rule(rules: Rules) -> str:
    top_rank = RANKS[rules.ranks - 1]
    if not rules.move_runs:
        accepted = "any card" if rules.empty_column == "any" else f"only rank {top_rank}"
        return (
            "- t2>t5:1 moves the top card of t2 to t5. It must fit on the top card of t5. "
            f"Cards move one at a time. An empty column takes {accepted}."
        )
    accepted = "any run" if rules.empty_column == "any" else f"only a run that starts with rank {top_rank}"
    return (
        "- t2>t5:N moves the top N cards of t2 to t5. They must be a run: one card, or cards that each fit "
        f"on the one before. Its first card must fit on the top card of t5. An empty column takes {accepted}."
    )


def _reserve_rule(rules: Rules) -> str:
    if rules.reserve == "never":
        return ""
    count = "N" if rules.move_runs else "1"
    cards = "a run of N cards from t2" if rules.move_runs else "the top card of t2"
    condition = "the reserve is" if rules.reserve == "anytime" else "the reserve and the stock are"
    return (
        f"- t2>r:{count} moves {cards} to the reserve, if {condition} empty. "
        f"r>t5:{count} and r>f move cards from the reserve as from a column."
    )


def _take_back_rule(rules: Rules) -> str:
    if rules.take_back == "never":
        return ""
    condition = "" if rules.take_back == "anytime" else ", once the stock is empty"
    return f"- f2H>t5 moves 2H from the top of a foundation to t5, as from a column{condition}."


def _deal_rule(rules: Rules) -> str:
    rule = "- deal puts one card from the hidden stock on every column. The stock is never refilled. "
    if rules.deal_when == "anytime":
        return rule + "You may deal at any time."
    source = "a column" if rules.reserve == "never" else "a column or the reserve"
    return (
        f"{rule}You may deal only when no forward move is left. A forward move goes to a foundation, or from "
        f"{source} onto a card, unless the moved cards already lie on a card that they fit on."
    )


def table_text(game: Game) -> str:
    """The cards that a player sees, and the size of the stock."""
    lines = [
        f"Stock: {game.stock_size} cards",
        f"Foundation tops: {_cards(pile[-1] for pile in game.foundations if pile) or 'none'}",
    ]
    if game.rules.reserve != "never":
        lines.append(f"Reserve: {_cards(game.reserve) or 'empty'}")
    lines += [f"t{column}: {_cards(pile) or 'empty'}" for column, pile in enumerate(game.tableau)]
    return "\n".join(lines)


def played_text(moves: Sequence[Move]) -> str:
    shown = ", ".join(map(str, moves[-_PLAYED_SHOWN:]))
    if len(moves) <= _PLAYED_SHOWN:
        return f"Played: {shown or 'nothing'}."
    return f"Played {len(moves)} moves, ending with: {shown}."


def refused_move_text(game: Game, move: Move) -> str:
    """Why the mask does not allow `move`. If the rules allow it, it repeats a position."""
    try:
        game.copy().play(move)
    except IllegalMoveError as error:
        return f"Stopped: {error}."
    return f"Stopped: cannot play {move}: it repeats a position seen since the last deal."


def replies_left_text(count: int) -> str:
    return f"You lose after {count} more {'reply' if count == 1 else 'replies'} without a legal move."


def _cards(cards: Iterable[Card]) -> str:
    return " ".join(map(str, cards))
