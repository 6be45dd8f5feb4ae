"""The check that the agent which resumes a result file is the one that began it."""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

from solitaire_env import Move
from solitaire_env.engine.checks import InputError

from ..results.replay import UNFINISHED
from ..storage.results import GameRecord
from .games import Finished

CHECKED_GAMES = 4
_CHECKED_MOVES = 32
_CHECKED_REPLIES = 4  # A language model's replies cost money, and a whole game may take only ten.

PlayGames = Callable[..., Finished]
"""Takes a batch of deals. For an agent it also takes `stop`, as `finish_deals` does."""


def repeats_stored_games(path: Path, stored: Sequence[GameRecord], play: PlayGames) -> bool:
    """Raise unless the agent repeats the first stored moves. Return False if it is not reproducible."""
    deals = [record.deal for record in stored]
    stop = _CHECKED_REPLIES if any(record.replies for record in stored) else _CHECKED_MOVES
    together = [record for _, record in sorted(play(deals, stop))]
    if all(map(_matches_stored, together, stored)):
        return True
    alone = (record for deal in deals for _, record in play([deal], stop))
    if all(first == second for first, second in zip(together, alone, strict=True)):
        raise InputError(
            f"cannot resume {path}: this agent plays its first games differently, so it is not the agent "
            "that started the file. To resume anyway, pass `check_agent=False`"
        )
    warnings.warn(
        f"the agent does not repeat its own games, so it cannot be confirmed that it started {path}",
        stacklevel=2,
    )
    return False


def _matches_stored(played: GameRecord, stored: GameRecord) -> bool:
    """Whether `played`, which may have been stopped early, agrees with `stored`."""
    length = len(played.moves) if played.outcome == UNFINISHED else None
    return list(map(Move.parse, played.moves)) == list(map(Move.parse, stored.moves[:length]))
