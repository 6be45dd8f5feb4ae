"""The check that the agent which resumes a result file is the one that began it."""

import heapq
import warnings
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from solitaire_env.engine.checks import InputError

from ..results.replay import moves_of
from ..storage.deals import Deal, name_deal
from ..storage.results import GameRecord
from .games import Finished

_FIRST_GAMES = 2
_FURTHEST_GAMES = 2

PlayGames = Callable[[Sequence[Deal]], Finished]


def games_to_check(stored: Iterator[GameRecord]) -> list[GameRecord]:
    """Choose the first games, and those with the most foundation cards, which pass through every stage.

    A language model's replies cost money, so only one game of a text agent is chosen.
    """
    first = list(islice(stored, _FIRST_GAMES))
    if any(record.replies for record in first):
        return heapq.nlargest(1, chain(first, stored), key=_foundation_cards)
    return first + heapq.nlargest(_FURTHEST_GAMES, stored, key=_foundation_cards)


def _foundation_cards(record: GameRecord) -> int:
    return record.foundation_cards or 0


def repeats_stored_games(path: Path, stored: Sequence[GameRecord], play: PlayGames) -> bool:
    """Raise unless the agent repeats every move of these games. Return False if it is not reproducible."""
    deals = [record.deal for record in stored]
    together = [record for _, record in sorted(play(deals))]
    differing = [
        new.deal for new, old in zip(together, stored, strict=True) if moves_of(new) != moves_of(old)
    ]
    if not differing:
        return True
    alone = (record for deal in deals for _, record in play([deal]))
    if all(first == second for first, second in zip(together, alone, strict=True)):
        raise InputError(
            f"cannot resume {path}: this agent plays {name_deal(differing[0])} differently, so it is not the "
            "agent that started the file. To resume anyway, pass `check_agent=False`"
        )
    warnings.warn(
        f"the agent does not repeat its own games, so it cannot be confirmed that it started {path}",
        stacklevel=2,
    )
    return False
