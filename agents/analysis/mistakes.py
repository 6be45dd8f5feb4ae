"""Analysing one round in depth: a better plan from a deeper search, and a precise estimate of the loss."""

from math import sqrt
from typing import NamedTuple

import numpy as np

from solitaire_env import Move, Rules
from solitaire_env.engine.compiled_rules import action_moves

from ..search.boards import Boards, rows_left
from ..search.planner import Planner
from ..search.probability import WinEstimator, sample_stocks
from ..search.strategies import STRATEGIES
from .luck import mean_over_openings

SMALLEST_MISTAKE = 0.05

_NODES = 12_000
_SAMPLES = 64
_OPENINGS = 256
_STANDARD_ERRORS = 2
# A game's seed is XORed with this, so that these samples are independent of those in `luck.measure_games`.
_SEED_MASK = 0x9E3779B9


class Verdict(NamedTuple):
    """How an agent's play in one round compares with the search's."""

    plan: list[Move]
    """The search's moves from the start of the round."""
    planned: float
    """The mean win probability after those moves."""
    played: float
    """The mean win probability after the agent's moves."""
    is_mistake: bool
    """Whether the loss is at least `SMALLEST_MISTAKE`, and at least twice its standard error."""

    @property
    def loss(self) -> float:
        return self.planned - self.played


class Judge:
    """Compares an agent's rounds with the search's plans, under one set of rules."""

    def __init__(self, rules: Rules) -> None:
        self._estimator = WinEstimator(rules)
        self._planner = Planner(rules, self._estimator.value, _NODES, STRATEGIES["pruned"])

    def judge(self, start: Boards, end: Boards | None, seed: int) -> Verdict:
        """Compare the search's plan from the board `start` with the agent's play.

        `end` is the board on which the agent made the deal move, or None if the game ended before that.
        """
        found, rows, _ = self._planner.rank(start[None], None, seed)
        stocks = sample_stocks(start[None], np.array([_SAMPLES]), np.array([seed ^ _SEED_MASK]))
        planned = self._estimator.after_dealing(np.tile(found.boards[rows[0]], (_SAMPLES, 1)), stocks)
        played = np.zeros(_SAMPLES)
        if end is not None:
            played = self._estimator.after_dealing(np.tile(end, (_SAMPLES, 1)), stocks)
        gains = planned - played
        error = float(gains.std(ddof=1)) / sqrt(_SAMPLES)
        is_mistake = float(gains.mean()) >= max(SMALLEST_MISTAKE, _STANDARD_ERRORS * error)
        plan = self._moves(found.actions(rows[0]))
        return Verdict(plan, float(planned.mean()), float(played.mean()), is_mistake)

    def judge_unfinished(self, start: Boards, last: Boards, seed: int) -> Verdict:
        """Judge a round that a player abandoned at the board `last`, as if `search` had completed it."""
        if not rows_left(start):
            return self.judge_endgame(start, won=self._winning_line(last) is not None)
        found, rows, _ = self._planner.rank(last[None], None, seed)
        return self.judge(start, found.boards[rows[0]], seed)

    def judge_truncated(self, start: Boards, seed: int) -> Verdict:
        """Judge a round in which the step limit ended the game. The player loses nothing in it."""
        verdict = self.judge(start, None, seed) if rows_left(start) else self.judge_endgame(start, won=False)
        return Verdict([], planned=verdict.planned, played=verdict.planned, is_mistake=False)

    def judge_endgame(self, start: Boards, *, won: bool) -> Verdict:
        """Judge the round after the last deal move. It is a mistake if it was winnable and not won."""
        if won:
            return Verdict([], planned=1.0, played=1.0, is_mistake=False)
        line = self._winning_line(start)
        if line is None:
            return Verdict([], planned=0.0, played=0.0, is_mistake=False)
        return Verdict(line, planned=1.0, played=0.0, is_mistake=True)

    def mean_opening(self, seed: int) -> float:
        """Return the mean win probability over random opening positions."""
        return float(mean_over_openings(self._estimator, np.array([seed]), _OPENINGS)[0])

    def _winning_line(self, board: Boards) -> list[Move] | None:
        found = self._estimator.planner.search_endgame(board[None])
        return self._moves(found.actions(0)) if found.won[0] else None

    def _moves(self, actions: list[int]) -> list[Move]:
        moves = action_moves(self._estimator.rules)
        return [moves[action] for action in actions]
