"""The luck of each deal and the loss of each round, for a batch of games.

With V the win probability, the luck of a deal is V after it, less the mean of V over other rows of the unseen
cards dealt onto the same position. Both terms have the same expectation, so luck has mean zero however poor V
is. The loss of a round compares two positions on the same sampled rows: the one that `search` would deal
from, and the one that the agent dealt from. The search chooses without those rows, so its choice is not
fitted to them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solitaire_env import TRAINING_DEALS, Rules, Simulator
from solitaire_env.engine.deals import Cards
from solitaire_env.engine.moves import COLUMNS
from solitaire_env.features.board import BOARD_SIZE

from ..search.afterstates import find_afterstates
from ..search.boards import Boards, rows_left
from ..search.probability import (
    ENDGAME_NODES,
    MAX_SAMPLES,
    Chances,
    WinEstimator,
    mean_by_board,
    places_in_groups,
    sample_stocks,
)
from ..search.tree import Indices
from .rounds import Rounds

Flags = NDArray[np.bool_]

DEFAULT_SAMPLES = 20

_LEAST_SAMPLES = 2
_LOSS_SHARE = 0.2  # of a round's samples, on which the search's position is scored too
_ENDGAME_NODES_WITH_RUNS = 4000  # This finds nearly all wins, at a third of the full search's cost.
_PLAY_OUT_WEIGHT = 0.6


class LuckEstimator(WinEstimator):
    """The win probability, changed near the end of a game to predict other players than `search` better.

    Any estimate gives luck a mean of zero, so these changes affect only the precision and the cost.
    """

    def in_endgame(self, boards: Boards) -> Chances:
        """A win counts for less the longer the search that finds it, because most players miss such wins."""
        nodes = _ENDGAME_NODES_WITH_RUNS if self.rules.move_runs else ENDGAME_NODES
        found = find_afterstates(self.planner.tree, boards, nodes, 1)
        chances: Chances = found.won / (1 + (2 * found.nodes / nodes) ** 2)
        return chances

    def along(self, boards: Boards, stocks: Cards) -> Chances:
        return self.blend(boards, super().along(boards, stocks))

    def blend(self, boards: Boards, chances: Chances) -> Chances:
        """Play-outs are noisy and depend on the search's own choices, so they are mixed with the value."""
        if self._calibration is None or not self.uses_play_outs(boards):
            return chances
        return _PLAY_OUT_WEIGHT * chances + (1 - _PLAY_OUT_WEIGHT) * self.calibrated(boards)


class Measurements(NamedTuple):
    """Arrays of shape (games, rounds), with the endgame last. They are 0 for rounds that were not reached."""

    before: Chances
    """The win probability at the start of the round."""
    after: Chances
    """The mean win probability after dealing from where the round ended. For the endgame, the result."""
    luck: Chances
    """The luck of the deal that began the round. For the first round, that of the opening."""
    loss: Chances


def measure_games(rules: Rules, games: Sequence[Rounds], samples: int) -> Measurements:
    """Measure games that begin at an opening. A game's figures do not depend on the others in the batch."""
    estimator = LuckEstimator(rules)
    seeds = np.array([game.seed for game in games])
    lengths = np.array([len(game.starts) for game in games])
    shape = len(games), int(rows_left(games[0].starts[0])) + 1
    before, after, luck, loss = found = Measurements(*np.zeros((4, *shape)))
    expected = mean_over_openings(estimator, seeds, samples)
    for number in range(lengths.max()):
        rows = np.flatnonzero(lengths > number)
        playing = [games[row] for row in rows.tolist()]
        starts = np.array([game.starts[number] for game in playing])
        if rows_left(starts[0]):
            ends = np.array([game.ends[number] for game in playing])
            dealt = lengths[rows] > number + 1
            figures = _measure_round(estimator, starts, ends, dealt, seeds[rows], samples)
        else:
            figures = _measure_endgame(
                estimator, starts, np.array([game.won for game in playing], np.float64)
            )
        before[rows, number], after[rows, number], loss[rows, number] = figures
        luck[rows, number] = before[rows, number] - expected[rows]
        expected = after[:, number]
    return found


def mean_over_openings(estimator: WinEstimator, seeds: Indices, samples: int) -> Chances:
    """For each seed, the mean win probability of sampled openings."""
    simulator = Simulator(estimator.rules, perfect_information=True)
    deals = TRAINING_DEALS.start + MAX_SAMPLES * seeds[:, None] + np.arange(samples)
    openings = simulator.observe(simulator.start(deals.ravel())).observations
    boards = openings[:, :BOARD_SIZE].copy()
    stocks = openings[:, BOARD_SIZE:][:, : COLUMNS * rows_left(boards[0])].astype(np.int8)
    return mean_by_board(estimator.along(boards, stocks), samples)


def _measure_round(
    estimator: LuckEstimator, starts: Boards, ends: Boards, dealt: Flags, seeds: Indices, samples: int
) -> tuple[Chances, Chances, Chances]:
    """The win probabilities before and after, and the loss. A game that did not deal has no chance after."""
    before = estimator.calibrated(starts)
    # The spread between deals is largest in undecided games, so those get the most samples.
    counts = np.ceil(2 * samples * np.sqrt(before * (1 - before))).astype(np.int64)
    counts = np.maximum(counts, min(_LEAST_SAMPLES, samples))
    stocks = sample_stocks(starts, counts, seeds)
    owners = np.arange(len(starts)).repeat(counts)

    def score(boards: Boards, chosen: Flags, others: Chances) -> Chances:
        """Deal the `chosen` samples onto their games' `boards`. The rest keep the chances in `others`."""
        chances = others.copy()
        if chosen.any():
            chances[chosen] = estimator.after_dealing(boards[owners[chosen]], stocks[chosen])
        return chances

    found, rows = estimator.choose(starts)
    best = found.boards[rows]
    played_out = estimator.uses_play_outs(starts)
    compared = counts if played_out else np.ceil(_LOSS_SHARE * counts).astype(np.int64)
    differs = (best != ends).any(axis=1) | ~dealt
    played = score(ends, dealt[owners], np.zeros(len(owners)))
    planned = score(best, differs[owners] & (places_in_groups(counts) < compared[owners]), played)
    if played_out:
        before = estimator.blend(starts, np.bincount(owners, planned) / counts)
    return before, np.bincount(owners, played) / counts, np.bincount(owners, planned - played) / compared


def _measure_endgame(
    estimator: WinEstimator, starts: Boards, won: Chances
) -> tuple[Chances, Chances, Chances]:
    """The loss is 1 if the game was not won and the full endgame search wins it."""
    before = estimator.in_endgame(starts)
    loss = (before > 0) * (1 - won)
    for row in np.flatnonzero((before == 0) & (won == 0)):
        loss[row] = estimator.planner.search_endgame(starts[row : row + 1]).won[0]
    return before, won, loss
