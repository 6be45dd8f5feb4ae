"""The win rate of recent training games."""

from collections import deque
from collections.abc import Iterable
from math import ceil
from statistics import fmean

_RECENT_GAMES = 1000


class RecentWins:
    """The latest results of each slot. A slot is a place in the batch, and plays one game after another.

    Short games end first, so a plain mean of the games that have ended favours them early in a run. The mean
    of each slot's own win rate does not, once every slot has ended a game.
    """

    def __init__(self, slots: int) -> None:
        self._results = [deque[bool](maxlen=ceil(_RECENT_GAMES / slots)) for _ in range(slots)]

    def add(self, wins: list[bool], slots: Iterable[int] | None) -> None:
        for slot, won in zip([0] * len(wins) if slots is None else slots, wins, strict=True):
            self._results[slot].append(won)

    def rate(self) -> float | None:
        """None until every slot has ended a game."""
        return fmean(map(fmean, self._results)) if all(self._results) else None

    def __len__(self) -> int:
        return sum(map(len, self._results))
