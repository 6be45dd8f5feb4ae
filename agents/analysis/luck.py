"""The luck of each deal move and the loss of each round, for a batch of games.

Let V be the win probability. The luck of a deal move is V after it, minus the mean of V over other rows of
unseen cards that are dealt onto the same position. Both terms have the same expectation, so luck has mean
zero even if V is inaccurate.

The loss of a round compares two afterstates (positions just before the deal move) on the same sampled rows:
the one that `search` chooses, and the one that the agent reached. The search does not see those rows, so its
choice is not overfitted to them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solitaire_env import TRAINING_DEALS, Rules
from solitaire_env.engine.deals import Cards

from ..search.afterstates import find_afterstates
from ..search.boards import Boards, Indices, deal_openings, rows_left
from ..search.probability import ENDGAME_NODES, MAX_SAMPLES, Chances, WinEstimator, mean_by_board
from ..search.stocks import places_in_groups, sample_stocks
from .rounds import Rounds

Flags = NDArray[np.bool_]

DEFAULT_SAMPLES = 20

_MIN_SAMPLES = 2
_LOSS_SHARE = 0.2  # The fraction of a round's samples on which the search's afterstate is also scored.
_ENDGAME_NODES_WITH_RUNS = 4000  # This finds nearly all wins, at a third of the full search's cost.
_PLAY_OUT_WEIGHT = 0.6


class LuckEstimator(WinEstimator):
    """A win probability that is modified near the end of a game, to fit agents other than `search` better.

    Luck has mean zero for any estimator, so these changes affect only the precision and the cost.
    """

    def in_endgame(self, boards: Boards) -> Chances:
        """Discount a win by the length of the search that finds it, because most agents miss deep wins."""
        nodes = _ENDGAME_NODES_WITH_RUNS if self.rules.move_runs else ENDGAME_NODES
        found = find_afterstates(self.planner.tree, boards, nodes, 1)
        chances: Chances = found.won / (1 + (2 * found.nodes / nodes) ** 2)
        return chances

    def along(self, boards: Boards, stocks: Cards) -> Chances:
        return self.blend(boards, super().along(boards, stocks))

    def blend(self, boards: Boards, chances: Chances) -> Chances:
        """Mix play-out results with the calibrated value, since they are noisy and specific to `search`."""
        if self.calibration is None or not self.uses_play_outs(boards):
            return chances
        return _PLAY_OUT_WEIGHT * chances + (1 - _PLAY_OUT_WEIGHT) * self.calibrated(boards)


class Measurements(NamedTuple):
    """Arrays of shape (games, rounds), with the endgame last. They are 0 for rounds that were not reached."""

    before: Chances
    """The win probability at the start of the round."""
    after: Chances
    """The expected win probability after the round's deal move. For the endgame, the game's result."""
    luck: Chances
    """The luck of the deal move that began the round. For the first round, that of the opening."""
    loss: Chances


def measure_games(rules: Rules, games: Sequence[Rounds], samples: int) -> Measurements:
    """Measure games that begin at an opening. A game's results do not depend on the rest of the batch."""
    estimator = LuckEstimator(rules)
    seeds = np.array([game.seed for game in games])
    lengths = np.array([len(game.starts) for game in games])
    most_rounds = int(rows_left(games[0].starts[0])) + 1
    before, after, luck, loss = np.zeros((4, len(games), most_rounds))
    expected = mean_over_openings(estimator, seeds, samples)
    for number in range(lengths.max()):
        rows = np.flatnonzero(lengths > number)
        playing = [games[row] for row in rows.tolist()]
        starts = np.array([game.starts[number] for game in playing])
        if rows_left(starts[0]) > 0:
            ends = np.array([game.ends[number] for game in playing])
            dealt = lengths[rows] > number + 1
            measured = _measure_round(estimator, starts, ends, dealt, seeds[rows], samples)
        else:
            won = np.array([game.won for game in playing], np.float64)
            measured = _measure_endgame(estimator, starts, won)
        before[rows, number], after[rows, number], loss[rows, number] = measured
        luck[rows, number] = before[rows, number] - expected[rows]
        expected = after[:, number]
    for row, game in enumerate(games):
        if game.is_cut_short:
            loss[row, lengths[row] - 1] = 0
    return Measurements(before, after, luck, loss)


def mean_over_openings(estimator: WinEstimator, seeds: Indices, samples: int) -> Chances:
    """Return, for each seed, the mean win probability of sampled opening positions."""
    deals = TRAINING_DEALS.start + MAX_SAMPLES * seeds[:, None] + np.arange(samples)
    boards, stocks = deal_openings(estimator.rules, deals.ravel())
    return mean_by_board(estimator.along(boards, stocks), samples)


def _measure_round(
    estimator: LuckEstimator, starts: Boards, ends: Boards, dealt: Flags, seeds: Indices, samples: int
) -> tuple[Chances, Chances, Chances]:
    """Return each game's win probability before and after one round, and the round's loss.

    `dealt` says which games made the round's deal move. The others ended, so their probability after is 0.
    """
    before = estimator.calibrated(starts)
    # The variance between dealt rows is largest when the win probability is near 0.5, so those games get the
    # most samples.
    counts = np.ceil(2 * samples * np.sqrt(before * (1 - before))).astype(np.int64)
    counts = np.maximum(counts, min(_MIN_SAMPLES, samples))
    stocks = sample_stocks(starts, counts, seeds)
    game_of_sample = np.arange(len(starts)).repeat(counts)

    def score(boards: Boards, chosen: Flags, others: Chances) -> Chances:
        """Score the `chosen` samples on their games' `boards`. The rest keep their values in `others`."""
        chances = others.copy()
        if chosen.any():
            chances[chosen] = estimator.after_dealing(boards[game_of_sample[chosen]], stocks[chosen])
        return chances

    found, rows = estimator.choose(starts)
    best = found.boards[rows]
    played_out = estimator.uses_play_outs(starts)
    # With play-outs, the search's afterstate also gives the win probability, so it needs all the samples.
    compared = counts if played_out else np.ceil(_LOSS_SHARE * counts).astype(np.int64)
    is_compared = places_in_groups(counts) < compared[game_of_sample]
    differs = (best != ends).any(axis=1) | ~dealt
    played = score(ends, dealt[game_of_sample], np.zeros(len(game_of_sample)))
    planned = score(best, differs[game_of_sample] & is_compared, played)
    if played_out:
        before = estimator.blend(starts, np.bincount(game_of_sample, planned) / counts)
    after = np.bincount(game_of_sample, played) / counts
    loss = np.bincount(game_of_sample, planned - played) / compared
    return before, after, loss


def _measure_endgame(
    estimator: WinEstimator, starts: Boards, won: Chances
) -> tuple[Chances, Chances, Chances]:
    """Like `_measure_round`. The loss is 1 if the game was not won and the full endgame search wins it."""
    before = estimator.in_endgame(starts)
    loss = np.where(before > 0, 1 - won, 0.0)
    # `in_endgame` may use a shorter search, so repeat its failures with the full one.
    for row in np.flatnonzero((before == 0) & (won == 0)):
        loss[row] = estimator.planner.search_endgame(starts[row : row + 1]).won[0]
    return before, won, loss
