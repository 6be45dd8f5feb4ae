"""A game review as one HTML page, with its styles, script and data inside it.

The script does not implement the rules. It receives the piles at the start of each round, and each move as a
transfer: a number of cards that go from the top of one pile to the top of another. A line is one round's
sequence of moves, either as played or as in the better plan. Piles 0 to 7 are the columns, 8 is the reserve,
and 9 to 16 are the foundations.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import NDArray

from solitaire_env import Game, Move
from solitaire_env.engine.checks import InputError
from solitaire_env.engine.game import game_arrays
from solitaire_env.engine.moves import FOUNDATION, RESERVE

from ..storage.files import locked_output, real_path
from ..terminal import printable
from .rounds import DEAL_MOVE

_Transfer: TypeAlias = tuple[int, int, int, str]
"""The source pile, the target pile, the number of cards and the move's notation."""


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
    transfers: list[int] = []
    for move in moves:
        before = _foundation_heights(game)
        game.play(move)
        if move == DEAL_MOVE:
            return {"moves": transfers, "deals": True}
        foundation = int((_foundation_heights(game) != before).argmax())
        transfer = _pile(move.source, foundation), _pile(move.target, foundation), move.count, str(move)
        transfers.append(numbers.setdefault(transfer, len(numbers)))
    return {"moves": transfers, "deals": False}


def _foundation_heights(game: Game) -> NDArray[Any]:
    position, _ = game_arrays(game)
    heights: NDArray[Any] = position["foundations"].copy()
    return heights


def _pile(place: int | str, foundation: int) -> int:
    """The script's number for a move's source or target. `foundation` is the one that the move changed."""
    if place == "reserve":
        return RESERVE
    if place == "foundation":
        return FOUNDATION + foundation
    return int(place)


@contextmanager
def locked_page(path: Path, overwrite: bool, *, source: Path | None = None) -> Iterator[None]:
    """Check that a page can be written to `path`, and lock the file, before any slow work starts.

    `source` is the command's input file, which the page must not replace.
    """
    folder = real_path(path).parent
    if not folder.is_dir():
        raise InputError(f"there is no folder {folder}")
    with locked_output(path, overwrite, source=source):
        yield


def render(template: str, **variables: object) -> str:
    templates = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"printable": printable, "percent": _percent}
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return templates.get_template(template).render(variables)


def _percent(fraction: float, sign: str = "") -> str:
    """Format a whole percentage. With `sign="+"`, a positive number shows its sign too."""
    return f"{fraction:{sign}z.0%}".replace("-", "−")
