"""Judging one round in depth: the agent's moves against the plan of a longer search."""

from math import sqrt
from typing import NamedTuple

import numpy as np

from solitaire_env import Move, Rules
from solitaire_env.engine.rules import action_moves

from ..search.boards import Boards, rows_left
from ..search.planner import Planner
from ..search.probability import Chances, WinEstimator
from ..search.stocks import sample_stocks
from .rounds import Rounds

SMALLEST_MISTAKE = 0.05

_NODES = 12_000
_SAMPLES = 64
_STANDARD_ERRORS = 2
# A game's seed is XORed with this, so that a judge's samples are independent of those of `measure_games`.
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


class _Scores(NamedTuple):
    """The search's actions in a round, and the result of each sample after them and after the agent's."""

    actions: list[int]
    planned: Chances
    played: Chances


class Judge:
    """Compares an agent's rounds with the search's plans, under one set of rules."""

    def __init__(self, rules: Rules) -> None:
        self.estimator = WinEstimator(rules)
        self._planner = Planner(rules, self.estimator.value, _NODES)

    def first_estimate(self, board: Boards) -> float:
        """The win probability of one board, by the estimator that a verdict applies after each sampled row.

        If the board follows a deal move, the mean of this over all rows is the `played` of the round before.
        """
        return float(self.estimator.estimate(board[None], _SAMPLES)[0])

    def judge(self, game: Rounds, number: int) -> Verdict:
        """Judge the round with this zero-based number. One that was abandoned is completed by the search."""
        start = game.starts[number].copy()  # Workers get read-only arrays.
        end = game.ends[number].copy()
        is_last = number == len(game.starts) - 1
        if rows_left(start) > 0:
            actions, planned, played = self._score_round(game, start, end, is_last)
        else:
            actions, planned, played = self._score_endgame(game, start, end)
        if is_last and game.is_cut_short:
            played = planned
        gains = planned - played
        error = float(gains.std(ddof=1)) / sqrt(_SAMPLES)
        is_mistake = float(gains.mean()) >= max(SMALLEST_MISTAKE, _STANDARD_ERRORS * error)
        moves = action_moves(self.estimator.rules)
        plan = [moves[action] for action in actions]
        return Verdict(plan, float(planned.mean()), float(played.mean()), is_mistake)

    def _score_round(self, game: Rounds, start: Boards, end: Boards, is_last: bool) -> _Scores:
        """Deal the same sampled stocks onto the search's afterstate and onto the agent's."""
        best, actions = self._plan(start, game.seed)
        stocks = sample_stocks(start[None], np.array([_SAMPLES]), np.array([game.seed ^ _SEED_MASK]))
        planned = self.estimator.after_dealing(np.tile(best, (_SAMPLES, 1)), stocks)
        if is_last:
            if not game.is_unfinished:
                return _Scores(actions, planned, played=np.zeros(_SAMPLES))
            end, _ = self._plan(end, game.seed)
        if np.array_equal(end, best):
            return _Scores(actions, planned, played=planned)
        played = self.estimator.after_dealing(np.tile(end, (_SAMPLES, 1)), stocks)
        return _Scores(actions, planned, played)

    def _score_endgame(self, game: Rounds, start: Boards, end: Boards) -> _Scores:
        """No card is hidden in the endgame, so all samples have the same result."""
        search = self.estimator.planner.search_endgame
        found = search(start[None])
        won = search(end[None]).won[0] if game.is_unfinished else game.won
        is_winnable = won or found.won[0]
        return _Scores(found.actions(0), np.full(_SAMPLES, float(is_winnable)), np.full(_SAMPLES, float(won)))

    def _plan(self, board: Boards, seed: int) -> tuple[Boards, list[int]]:
        found, rows = self._planner.rank(board[None], None, seed)
        return found.boards[rows[0]], found.actions(rows[0])
