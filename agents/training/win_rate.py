"""The win rate of recent training games."""

from collections import deque
from collections.abc import Iterable
from math import ceil
from statistics import fmean

_RECENT_GAMES = 1000


class RecentWins:
    """The latest results of each slot. A slot is an index in the batch, where games follow each other.

    Short games end first, so a plain mean of the games that have ended favours them early in a run. The mean
    of each slot's own win rate has no such bias, once every slot has finished a game.
    """

    def __init__(self, slots: int) -> None:
        self._results = [deque[bool](maxlen=ceil(_RECENT_GAMES / slots)) for _ in range(slots)]

    def add(self, wins: list[bool], slots: Iterable[int] | None) -> None:
        """Record the results of finished games. Without `slots`, all of them count for slot 0."""
        if slots is None:
            slots = [0] * len(wins)
        for slot, won in zip(slots, wins, strict=True):
            self._results[slot].append(won)

    def rate(self) -> float | None:
        """The mean of the slots' win rates, or None until every slot has finished a game."""
        return fmean(map(fmean, self._results)) if all(self._results) else None

    def __len__(self) -> int:
        return sum(map(len, self._results))
