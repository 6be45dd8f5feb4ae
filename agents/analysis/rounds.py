"""A recorded game as rounds, which are the play between two deal moves."""

from collections.abc import Iterable
from typing import NamedTuple
from zlib import crc32

from solitaire_env import Game, Move, Simulator

from ..results.replay import UNFINISHED
from ..search.boards import Boards

DEAL_MOVE = Move.parse("deal")

_AT_A_LIMIT = ("truncated", "unwinnable", "undecided")
_LONGEST_ROUND = 1000  # After this many moves in one round, the player has failed, whatever ends the game.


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
    starts = [opening]
    ends = []
    moves_in_round = 0
    for move in map(Move.parse, moves):
        if move == DEAL_MOVE:
            ends.append(game.copy())
            game.play(move)
            starts.append(game.copy())
            moves_in_round = 0
        else:
            game.play(move)
            moves_in_round += 1
    ends.append(game)
    boards = simulator.observe(simulator.from_games(starts + ends)).observations
    return Rounds(
        starts=boards[: len(starts)].copy(),
        ends=boards[len(starts) :].copy(),
        won=game.won,
        is_unfinished=outcome == UNFINISHED,
        is_cut_short=outcome in _AT_A_LIMIT and moves_in_round < _LONGEST_ROUND,
    )
