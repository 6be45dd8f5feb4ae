"""The short notation in which a person types moves, such as `2 5`."""

from solitaire_env import Card, Game, IllegalMoveError, Move

_PLACES = {
    **{str(column): f"t{column}" for column in range(8)},
    **{f"t{column}": f"t{column}" for column in range(8)},
    "r": "r",
    "f": "f",
}


def read_move(game: Game, line: str) -> Move:
    """Parse a move in short form, such as `2 5`, or in full notation.

    A short move without a count moves as many cards as the rules allow.
    """
    if line in ("d", "deal"):
        return Move.parse("deal")
    if ">" in line:
        return Move.parse(line)
    words = line.replace(",", " ").split()
    if len(words) == 1 and len(words[0]) == 2:  # "25" for "2 5"
        words = list(words[0])
    if len(words) not in (2, 3) or not _is_source(words[0]) or words[1] not in _PLACES:
        raise IllegalMoveError(
            f"{line!r} is not a move; give a source and a target, with columns from 0 to 7"
        )
    # A card names the top of a foundation.
    source = _PLACES.get(words[0]) or f"f{Card.parse(words[0])}"
    target = _PLACES[words[1]]
    if len(words) == 3:
        return Move.parse(f"{source}>{target}:{words[2]}")
    move = Move.parse(f"{source}>{target}:1")
    matching = [
        legal
        for legal in game.legal_moves()
        if (legal.source, legal.target, legal.card) == (move.source, move.target, move.card)
    ]
    return max(matching, key=lambda legal: legal.count, default=move)


def _is_source(word: str) -> bool:
    """Whether the word is a column or the reserve, or could be a card."""
    if word in _PLACES:
        return word != "f"
    return not word.isdecimal()


def short_notation(move: Move) -> str:
    if move.source == "stock":
        return "d"
    source = move.card or str(move.source)[0]
    target = str(move.target)[0]
    if move.card or move.target == "foundation":
        return f"{source} {target}"
    return f"{source} {target} {move.count}"
