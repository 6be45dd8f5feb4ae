"""A recorded game as a series of rounds. A round is the play between two deal moves."""

from collections.abc import Iterable
from typing import NamedTuple
from zlib import crc32

from solitaire_env import Game, Move, Simulator

from ..search.boards import Boards

DEAL = Move.parse("deal")


class Rounds(NamedTuple):
    """The boards at the start and at the end of each round of a game."""

    starts: Boards
    ends: Boards
    """The board just before each round's deal move. For the last round, the final board of the game."""
    won: bool
    truncated: bool = False
    """Whether the step limit ended the game. Its last round then has no loss."""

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
    for move in map(Move.parse, moves):
        if move == DEAL:
            positions.append(game.copy())
        game.play(move)
        if move == DEAL:
            positions.append(game.copy())
    positions.append(game)
    # The positions alternate between the start and the end of a round.
    boards = simulator.observe(simulator.from_games(positions)).observations
    return Rounds(boards[::2].copy(), boards[1::2].copy(), game.won, outcome == "truncated")
