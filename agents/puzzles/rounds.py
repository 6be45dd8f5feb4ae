"""Playing one round from a board, and measuring the position that it deals from."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import islice

import numpy as np

from solitaire_env import IllegalMoveError, Move, Rules, SolitaireEnv, game_from_board
from solitaire_env.core.options import MAX_EPISODE_STEPS

from ..search.afterstates import afterstates
from ..search.boards import Boards, rows_left
from ..search.probability import WinEstimator

_ROWS = 64
_PLAY_OUTS = 24  # A play-out or an endgame search costs 10 to 30 times as much as the estimate for a row.


def play_round(rules: Rules, board: Boards, moves: Iterable[Move | str]) -> tuple[int, Boards]:
    """Play up to the deal move or an illegal one. Return the number of legal moves, and the last board."""
    env = SolitaireEnv(rules)
    board, info = env.reset(options={"game": game_from_board(board, rules, seed=0)})
    played = 0
    for move in islice(moves, MAX_EPISODE_STEPS):
        allowed = {env.moves[action]: action for action in np.flatnonzero(info["action_mask"])}
        try:
            action = allowed[Move.parse(move)]
        except (IllegalMoveError, KeyError):
            break
        played += 1
        if env.moves[action].source == "stock":
            break
        board, *_, info = env.step(action)
    return played, board


def afterstate_of(rules: Rules, board: Boards, moves: Iterable[Move | str]) -> bytes:
    """The board that an answer deals from. If dealing must wait for forward moves, they are played."""
    _, last_board = play_round(rules, board, moves)
    return afterstates(rules, last_board, nodes=1, count=1).boards.tobytes()


@lru_cache(maxsize=4096)  # A model's replies to one puzzle often reach the same afterstate.
def value_of(rules: Rules, afterstate: bytes, seed: int) -> float:
    """The mean win probability after dealing, over the rows of cards that `seed` samples."""
    estimator = WinEstimator(rules)
    boards = np.frombuffer(afterstate, np.uint8)[None].copy()
    is_costly = rows_left(boards) <= 2 or estimator.uses_play_outs(boards)
    samples = _PLAY_OUTS if is_costly else _ROWS
    return float(estimator.mean_after_dealing(boards, samples, seed)[0])
