"""The cards and moves of a review, as data for the page's script.

The script knows no rules. It gets the piles at the start of each round, and each move as a number of cards
that go from the top of one pile to the top of another. Piles 0 to 7 are the columns, 8 is the reserve, and
9 to 16 are the foundations.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from solitaire_env import Game, Move
from solitaire_env.engine.game import game_arrays
from solitaire_env.engine.moves import FOUNDATION, RESERVE, Place

from ..rounds import DEAL

if TYPE_CHECKING:
    from ..review import Review


class _Transfer(NamedTuple):
    source: int
    target: int
    cards: int
    notation: str


def script_data(review: "Review") -> dict[str, Any]:
    """The rounds, and the table of distinct transfers that their lines refer to by number.

    With the table a move takes at most five characters, so a game of 100,000 moves fits in half a megabyte.
    """
    game = review.opening.copy()
    numbers: dict[_Transfer, int] = {}
    rounds = []
    for one in review.rounds:
        piles = [*game.tableau, game.reserve, *game.foundations]
        start = {"piles": [list(map(str, pile)) for pile in piles], "stock": game.stock_size}
        plan = _play_line(game.copy(), one.better_plan, numbers) if one.better_plan else None
        rounds.append(start | {"plan": plan, "played": _play_line(game, one.moves, numbers)})
    return {"rounds": rounds, "transfers": list(numbers)}


def _play_line(game: Game, moves: Sequence[Move], numbers: dict[_Transfer, int]) -> dict[str, Any]:
    """Play one round's moves on `game`, and add their transfers to `numbers`."""
    transfers = []
    for move in moves:
        before = _foundation_heights(game)
        game.play(move)
        if move != DEAL:
            source, target = (_pile(place, before, game) for place in (move.source, move.target))
            transfer = _Transfer(source, target, move.count, str(move))
            transfers.append(numbers.setdefault(transfer, len(numbers)))
    return {"moves": transfers, "deals": DEAL in moves[-1:]}


def _pile(place: Place, heights_before: list[int], game: Game) -> int:
    """The pile that a move's source or target names. For a foundation, it is the one whose height changed."""
    if place == "foundation":
        pairs = enumerate(zip(heights_before, _foundation_heights(game), strict=True))
        return FOUNDATION + next(number for number, (old, new) in pairs if old != new)
    return RESERVE if place == "reserve" else int(place)


def _foundation_heights(game: Game) -> list[int]:
    """The lengths of `game.foundations`, without the cost of making their cards."""
    heights: list[int] = game_arrays(game)[0]["foundations"].ravel().tolist()
    return heights
