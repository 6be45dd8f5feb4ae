"""`label_positions`: the search's action and plans for a batch of boards, as targets for distillation."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from solitaire_env import Rules, Simulator
from solitaire_env.board.layout import BOARD_SIZE
from solitaire_env.core.threads import MAX_THREADS, in_threads
from solitaire_env.engine.checks import check_integer

from ..players.baselines import GreedyAgent
from ..players.lookup import make_agent
from ..players.search import SearchAgent
from ..search.afterstates import playable_masks
from ..search.boards import Boards, as_boards, rows_left
from ..search.calibration import Calibration, calibrate, shipped_calibration
from ..search.planner import MAX_NODES
from ..search.probability import REFERENCE_NODES, Chances, WinEstimator

_MAX_COUNT = 1024
_CALIBRATION_GAMES = 200


class Labels(NamedTuple):
    """The labels of n boards.

    Attributes:
        actions: Shape (n,): the search's next action, or 0 for a game that has ended.
        afterstates: Shape (n, count, 174): the boards that its best plans deal from, in the order that it
            prefers. They are zero where it has fewer plans. After the last deal it has one.
        win_probabilities: Shape (n, count): the chance of winning after dealing from each afterstate, or NaN
            where there is none. After the last deal, 1 if the search finds a win and otherwise 0.
    """

    actions: NDArray[np.int64]
    afterstates: Boards
    win_probabilities: Chances


def label_positions(
    rules: str | Rules,
    boards: ArrayLike,
    masks: ArrayLike | None = None,
    *,
    nodes: int = REFERENCE_NODES,
    count: int = 4,
    num_threads: int = 1,
) -> Labels:
    """Label each board with the next action of `search`, its best plans, and their win probabilities.

    The labels of a board depend only on its visible cards and its mask. A win probability is the search's
    calibrated value, which is faster and less exact than that of `plans`. For other rules than those of the
    built-in variants, the first call in a process fits the calibration on 200 training deals, in seconds.

    Args:
        boards: `"board"` observations, of shape (n, size), or (size,) for one.
        masks: The boards' action masks, which in the middle of a round exclude the moves that repeat a
            position. Without them, every legal move is allowed.
        nodes: The search's budget for each board.
        count: The most plans for each board.
        num_threads: Threads to spread the boards over. The results do not depend on it.
    """
    rules = Rules.of(rules)
    roots = as_boards(rules, boards)
    if masks is None:
        simulator = Simulator(rules)
        masks = simulator.observe(simulator.from_observations(roots, 0)).masks
    allowed = playable_masks(rules, masks, roots)
    count = check_integer("count", count, 1, _MAX_COUNT)
    threads = check_integer("num_threads", num_threads, 1, MAX_THREADS)
    check_integer("nodes", nodes, 1, MAX_NODES)
    calibration = _calibration_for(rules) if rows_left(roots).any() else []
    labels = Labels(
        actions=np.zeros(len(roots), np.int64),
        afterstates=np.zeros((len(roots), count, BOARD_SIZE), np.uint8),
        win_probabilities=np.full((len(roots), count), np.nan),
    )

    def label(rows: slice) -> None:
        search = make_agent("search", rules, nodes=nodes)
        assert isinstance(search, SearchAgent)
        estimator = WinEstimator(rules)
        for row in range(len(roots))[rows]:
            board = roots[row : row + 1]
            mask = allowed[row : row + 1]
            lines, ends, won = search.best_lines(board, mask, count, seed=0)
            chances = won.astype(np.float64)
            stock_rows = int(rows_left(board[0]))
            if stock_rows > 0:
                chances = calibrate(calibration, stock_rows, estimator.best_logits(ends, nodes=1))
            labels.afterstates[row, : len(ends)] = ends
            labels.win_probabilities[row, : len(ends)] = chances
            if lines[0]:
                labels.actions[row] = lines[0][0]
            elif mask.any():  # No line improves the endgame, so `search` plays as `greedy` does.
                labels.actions[row] = GreedyAgent.act(search, board, mask, np.zeros(1, np.int64))[0]

    in_threads(label, len(roots), threads)
    return labels


@cache
def _calibration_for(rules: Rules) -> Calibration:
    return shipped_calibration(rules) or WinEstimator(rules).fit_calibration(_CALIBRATION_GAMES)
