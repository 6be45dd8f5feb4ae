"""A recorded game as rounds, which are the play between two deal moves, and judging one round in depth."""

from collections.abc import Iterable
from math import sqrt
from typing import NamedTuple
from zlib import crc32

import numpy as np

from solitaire_env import Game, Move, Rules, Simulator
from solitaire_env.engine.rules import action_moves

from ..results.replay import UNFINISHED
from ..search.boards import Boards, rows_left, sample_stocks
from ..search.planner import Planner
from ..search.probability import WinEstimator

DEAL_MOVE = Move.parse("deal")
SMALLEST_MISTAKE = 0.05

_AT_A_LIMIT = ("truncated", "unwinnable", "undecided")
_WANDERING = 1000  # After this many moves in one round, the player has failed, whatever ends the game.
_NODES = 12_000
_SAMPLES = 64
_STANDARD_ERRORS = 2
# A game's seed is XORed with this, so that a judge's samples are independent of those of `measure_games`.
_SEED_MASK = 0x9E3779B9


class Rounds(NamedTuple):
    """The boards at the start and at the end of each round of a game."""

    starts: Boards
    ends: Boards
    """The board just before each round's deal move. For the last round, the final board of the game."""
    won: bool
    is_unfinished: bool
    is_cut_short: bool
    """Whether a limit on steps or on the solver ended the last round early. That round then has no loss."""

    @property
    def seed(self) -> int:
        """The seed of this game's samples. It is the same for every agent that plays the deal."""
        return crc32(self.starts[0].tobytes())


def split_into_rounds(
    simulator: Simulator, opening: Game, moves: Iterable[Move | str], outcome: str = ""
) -> Rounds:
    """Play legal moves from an opening. `simulator` gives `"board"` observations under the game's rules."""
    game = opening.copy()
    positions = [opening]
    length = 0
    for move in map(Move.parse, moves):
        length = 0 if move == DEAL_MOVE else length + 1
        if move == DEAL_MOVE:
            positions.append(game.copy())
        game.play(move)
        if move == DEAL_MOVE:
            positions.append(game.copy())
    positions.append(game)
    # The positions alternate between the start and the end of a round.
    boards = simulator.observe(simulator.from_games(positions)).observations
    is_cut_short = outcome in _AT_A_LIMIT and length < _WANDERING
    return Rounds(boards[::2].copy(), boards[1::2].copy(), game.won, outcome == UNFINISHED, is_cut_short)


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
        self.estimator = WinEstimator(rules)
        self._planner = Planner(rules, self.estimator.value, _NODES)

    def judge(self, game: Rounds, number: int) -> Verdict:
        """Judge the round with this zero-based number. One that was abandoned is completed by the search."""
        start, end = game.starts[number].copy(), game.ends[number].copy()  # Workers get read-only arrays.
        is_last = number == len(game.starts) - 1
        if rows_left(start):
            best, actions = self._plan(start, game.seed)
            if is_last and game.is_unfinished:
                end, _ = self._plan(end, game.seed)
            stocks = sample_stocks(start[None], np.array([_SAMPLES]), np.array([game.seed ^ _SEED_MASK]))
            planned = self.estimator.after_dealing(np.tile(best, (_SAMPLES, 1)), stocks)
            played = np.zeros(_SAMPLES)
            if not is_last or game.is_unfinished:
                played = self.estimator.after_dealing(np.tile(end, (_SAMPLES, 1)), stocks)
        else:
            search = self.estimator.planner.search_endgame
            found = search(start[None])
            actions = found.actions(0)
            won = game.won or (game.is_unfinished and search(end[None]).won[0])
            planned, played = np.full(_SAMPLES, float(won or found.won[0])), np.full(_SAMPLES, float(won))
        if is_last and game.is_cut_short:
            played = planned
        gains = planned - played
        error = float(gains.std(ddof=1)) / sqrt(_SAMPLES)
        is_mistake = float(gains.mean()) >= max(SMALLEST_MISTAKE, _STANDARD_ERRORS * error)
        moves = action_moves(self.estimator.rules)
        plan = [moves[action] for action in actions]
        return Verdict(plan, float(planned.mean()), float(played.mean()), is_mistake)

    def _plan(self, board: Boards, seed: int) -> tuple[Boards, list[int]]:
        found, rows = self._planner.rank(board[None], None, seed)
        return found.boards[rows[0]], found.actions(rows[0])
