"""The cards and moves of a review, as data for the page's script.

The script does not implement the rules. It receives the piles at the start of each round, and each move as a
transfer: a number of cards that go from the top of one pile to the top of another. A line is one round's
sequence of moves, either as played or as in the better plan. Piles 0 to 7 are the columns, 8 is the reserve,
and 9 to 16 are the foundations.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from solitaire_env import Game, Move
from solitaire_env.engine.game import game_arrays
from solitaire_env.engine.moves import FOUNDATION, RESERVE, Place

from ..rounds import DEAL


class _Transfer(NamedTuple):
    source: int
    target: int
    cards: int
    notation: str


def script_data(opening: Game, lines: Iterable[tuple[Sequence[Move], Sequence[Move]]]) -> dict[str, Any]:
    """Return the rounds, and a table of the distinct transfers, which the rounds' lines refer to by index.

    `lines` has each round's played moves and its better plan, which may be empty.
    With the table a move takes at most five characters, so a game of 100,000 moves fits in half a megabyte.
    """
    game = opening.copy()
    numbers: dict[_Transfer, int] = {}
    rounds = []
    for moves, better_plan in lines:
        piles = [*game.tableau, game.reserve, *game.foundations]
        start = {"piles": [list(map(str, pile)) for pile in piles], "stock": game.stock_size}
        plan = _play_line(game.copy(), better_plan, numbers) if better_plan else None
        played = _play_line(game, moves, numbers)
        rounds.append(start | {"plan": plan, "played": played})
    return {"rounds": rounds, "transfers": list(numbers)}


def _play_line(game: Game, moves: Sequence[Move], numbers: dict[_Transfer, int]) -> dict[str, Any]:
    """Play one round's moves on `game`, and add their transfers to `numbers`."""
    transfers = []
    for move in moves:
        before = _foundation_heights(game)
        game.play(move)
        if move != DEAL:
            source = _pile(move.source, before, game)
            target = _pile(move.target, before, game)
            transfer = _Transfer(source, target, move.count, str(move))
            transfers.append(numbers.setdefault(transfer, len(numbers)))
    return {"moves": transfers, "deals": DEAL in moves[-1:]}


def _pile(place: Place, heights_before: list[int], game: Game) -> int:
    """Return the pile number of a move's source or target. A foundation is found by its change in height."""
    if place == "foundation":
        pairs = enumerate(zip(heights_before, _foundation_heights(game), strict=True))
        return FOUNDATION + next(number for number, (old, new) in pairs if old != new)
    return RESERVE if place == "reserve" else int(place)


def _foundation_heights(game: Game) -> list[int]:
    """Return the lengths of `game.foundations`, without the cost of building their `Card` objects."""
    heights: list[int] = game_arrays(game)[0]["foundations"].ravel().tolist()
    return heights
