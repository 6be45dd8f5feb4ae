"""The games that end during training, and the win rate that they show."""

from math import ceil
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_RECENT_GAMES = 500
_MAX_AGE = 0.25
"""A win rate is reported only if its games were, on average, played in this last part of the run so far."""
_GAME = np.dtype([("won", float), ("total_reward", float), ("length", float), ("played_at", float)])


class FinishedGame(NamedTuple):
    """A finished training game. A slot is an index in the batch, where games follow each other."""

    won: bool
    slot: int = 0
    total_reward: float = 0.0
    length: int = 0


class GameCounter:
    """Counts the total reward and the length of the game in each slot of a batch."""

    def __init__(self, slots: int) -> None:
        self._rewards = np.zeros(slots)
        self._lengths = np.zeros(slots, np.int64)

    def add(
        self, played: NDArray[Any], rewards: NDArray[Any], ended: NDArray[Any], won: NDArray[Any]
    ) -> list[FinishedGame]:
        """Count a rollout, and return the games that ended in it. Each array has shape (steps, slots)."""
        games: list[FinishedGame] = []
        for step in range(len(rewards)):
            self._rewards += rewards[step]
            self._lengths += played[step]
            slots = np.flatnonzero(ended[step])
            wins = won[step, slots].tolist()
            total_rewards = self._rewards[slots].tolist()
            lengths = self._lengths[slots].tolist()
            games += map(FinishedGame, wins, slots.tolist(), total_rewards, lengths)
            self._rewards[slots] = 0
            self._lengths[slots] = 0
        return games


class RecentGames:
    """The latest games of each slot.

    Short games end first, so a plain mean of the games that have ended favours them early in a run. The mean
    of each slot's own mean has no such bias, once every slot has finished a game.
    """

    def __init__(self, slots: int, rank_count: int = 1) -> None:
        """The run has `rank_count` batches of this many slots, and these are the games of one."""
        self._all_slots = slots * rank_count
        self._games = np.zeros((slots, ceil(_RECENT_GAMES / slots)), _GAME)
        self._counts = np.zeros(slots, np.int64)

    def __len__(self) -> int:
        return int(self._kept().sum())

    def add(self, games: list[FinishedGame], steps: int) -> None:
        """Record the games that ended in the iteration that began after `steps` steps of the run."""
        depth = self._games.shape[1]
        for won, slot, total_reward, length in games:
            played_at = max(steps - length * self._all_slots / 2, 0)  # This is the middle of the game.
            self._games[slot, self._counts[slot] % depth] = (won, total_reward, length, played_at)
            self._counts[slot] += 1

    def win_rate(self, steps: int) -> float | None:
        """An estimate for the policy after `steps` steps, or None if the games are too old to give one.

        A game lasts for many updates, so early in a run it shows a much weaker policy than the current one.
        """
        if not self._has_game_in_every_slot():
            return None
        is_current = self._mean("played_at") >= (1 - _MAX_AGE) * steps
        return self._mean("won") if is_current else None

    def metrics(self) -> dict[str, float]:
        """The mean total reward and the mean length under SB3's names, if the learner reports them."""
        if not self._has_game_in_every_slot() or self._mean("length") == 0:
            return {}
        return {
            "rollout/ep_rew_mean": self._mean("total_reward"),
            "rollout/ep_len_mean": self._mean("length"),
        }

    def _has_game_in_every_slot(self) -> bool:
        return bool((self._counts > 0).all())

    def _kept(self) -> NDArray[np.int64]:
        return np.minimum(self._counts, self._games.shape[1])

    def _mean(self, name: str) -> float:
        return float(np.mean(self._games[name].sum(axis=1) / self._kept()))
