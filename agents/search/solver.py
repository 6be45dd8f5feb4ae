"""The solver, which knows the stock. A beam search finds wins, and a complete search proves losses."""

import time
from math import inf
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Game, Move, Rules
from solitaire_env.engine.checks import InputError, check_integer
from solitaire_env.engine.compiler import Records, kernel
from solitaire_env.engine.deals import Cards
from solitaire_env.engine.game import game_arrays
from solitaire_env.engine.legality import Moves
from solitaire_env.engine.moves import COLUMNS, DEAL, decode_move
from solitaire_env.engine.play import deal_row
from solitaire_env.engine.rules import compile_rules

from .boards import Indices
from .proof import search_all
from .tree import (
    NO_NODE,
    NO_NOISE,
    RANKING_ENTRY,
    Nodes,
    Positions,
    Tree,
    best_first_search,
    choose_best,
    trace,
)

DEFAULT_SECONDS = 5.0

# An attempt's width is the number of nodes that it searches in the round with five rows of stock left.
_NARROWEST = 300
_WIDEST = 150_000
_GROWTH = 1.6  # from one attempt to the next
_ROWS_AT_WIDTH = 5
_ROUND_GROWTH = 1.3  # Each round gets this many times the nodes of the one before, as it has more positions.
_ENDGAME_WIDTHS = 8
_KEPT_SHARE = 0.05  # The positions that a round keeps, as a share of its nodes.
_FEWEST_KEPT = 10
_PER_BUCKET = 1
_COUNT_PENALTY = 5  # This multiplies the planner's, since a hard game needs a line that first scores badly.
_NOISE = 0.7
_LARGEST_PROOF = 4_000_000  # about 1 GB


class Solution(NamedTuple):
    """What the solver found.

    Attributes:
        outcome: `"won"`, `"unwinnable"`, or `"undecided"` if the budget ran out.
        moves: The moves that win, for `Game.play`. Empty for the other outcomes.
        nodes: The number of positions searched.
    """

    outcome: str
    moves: list[Move]
    nodes: int


def solve_position(game: Game, *, nodes: int | None = None, seconds: float | None = None) -> Solution:
    """Decide whether a player who knows the stock can win a game from its present position.

    Args:
        game: Any `Game`. It is not changed.
        nodes: About how many positions to search, which makes the result repeat exactly.
        seconds: In place of `nodes`, the time to search for. The default is 5.
    """
    if not isinstance(game, Game):
        kind = type(game).__name__
        raise InputError(f"expected a Game, such as env.unwrapped.game or sim.games(states)[0], not {kind}")
    return Solver(game.rules, *check_limits(nodes, seconds)).solve(game)


def check_limits(nodes: int | None, seconds: float | None) -> tuple[int | None, float | None]:
    """A user's budget for the solver, with exactly one of its two parts set."""
    if nodes is not None and seconds is not None:
        raise InputError("give the solver either seconds or nodes")
    if nodes is not None:
        return check_integer("nodes", nodes, 1), None
    if seconds is None:
        return None, DEFAULT_SECONDS
    is_number = isinstance(seconds, Real) and not isinstance(seconds, bool)
    if not is_number or not 0 < seconds < inf:
        raise InputError(f"seconds must be a positive number, not {seconds!r}")
    return None, float(seconds)


class _Budget:
    """The budget for one game, in nodes or in seconds."""

    def __init__(self, nodes: int | None, seconds: float | None) -> None:
        self._nodes = nodes
        self._seconds = seconds
        self._start = time.monotonic()
        self.spent = 0

    def allow(self, wanted: int) -> int:
        """How many of `wanted` nodes fit into the rest of the budget."""
        if self._nodes is not None:
            return max(min(wanted, self._nodes - self.spent), 0)
        assert self._seconds is not None
        elapsed = time.monotonic() - self._start
        if elapsed >= self._seconds:
            return 0
        if self.spent == 0 or elapsed == 0:  # The speed of the search is not known yet.
            return wanted
        nodes_per_second = self.spent / elapsed
        return min(wanted, int(nodes_per_second * (self._seconds - elapsed)))

    @property
    def has_some_left(self) -> bool:
        return self.allow(1) > 0


class Solver:
    """Decides games of one set of rules, spending `nodes` or `seconds` on each."""

    def __init__(self, rules: Rules, nodes: int | None, seconds: float | None) -> None:
        self._rules = rules
        self._limits = nodes, seconds
        self._tree = Tree(rules)
        scores = self._tree.scores
        self._scores = scores._replace(dealing_count_penalty=_COUNT_PENALTY * scores.dealing_count_penalty)
        # Compile the kernels now, so that the first game's time is not spent on it.
        root, deck = game_arrays(Game(rules, deal=0))
        self._beam(root, deck, _NARROWEST, 0, _Budget(2, None))
        search_all(rules, root, deck, 1)

    def solve(self, game: Game) -> Solution:
        """Alternate between beam searches of growing width and complete searches."""
        if game.won:
            return Solution("won", [], 0)
        root, deck = game_arrays(game)
        budget = _Budget(*self._limits)
        width = _NARROWEST
        proof_size = 0
        attempt = 0
        while budget.has_some_left:
            spent_before = budget.spent
            win = self._beam(root, deck, width, attempt, budget)
            if win is None and proof_size < _LARGEST_PROOF:
                # If the beam ran out of positions, the game is small, and a proof is likely to finish.
                beam_ran_out = budget.spent - spent_before < 2 * width
                proof_size = max(width, 4 * proof_size) if beam_ran_out else width
                proof_size = min(proof_size, _LARGEST_PROOF)
                proof = search_all(self._rules, root, deck, max(budget.allow(proof_size), 1))
                budget.spent += proof.nodes
                if proof.is_lost:
                    return Solution("unwinnable", [], budget.spent)
                win = proof.win
            if win is not None:
                return Solution("won", [decode_move(move) for move in win], budget.spent)
            width = min(int(width * _GROWTH), _WIDEST)
            attempt += 1
        return Solution("undecided", [], budget.spent)

    def _beam(
        self, roots: Positions, deck: Cards, width: int, attempt: int, budget: _Budget
    ) -> list[int] | None:
        """Keep the best positions before each row, and continue from all of them in one search."""
        rules = compile_rules(self._rules)
        noise = (_NOISE, np.uint64(attempt)) if attempt > 0 else NO_NOISE
        layers: list[_Layer] = []
        while len(roots) > 0 and budget.has_some_left:
            rows_left = int(roots["stock_size"][0]) // COLUMNS
            has_stock = rows_left > 0
            widths = _ROUND_GROWTH ** (_ROWS_AT_WIDTH - rows_left) if has_stock else _ENDGAME_WIDTHS
            allowed = budget.allow(int(widths * width))
            nodes = self._tree.buffers(max(allowed, len(roots)))
            # Pruning finds most wins sooner but misses some, such as those that prepare for a known row. So
            # every second attempt does without it before the last row, and every fourth in the endgame.
            period = 2 if has_stock else 4
            pruned = (attempt + 1) % period != 0
            size, winner = best_first_search(
                rules, self._scores, nodes, roots, np.empty(0, np.int8), allowed, has_stock, pruned, noise
            )
            budget.spent += size
            if not has_stock:
                return None if winner == NO_NODE else _line_to(winner, nodes, layers)
            kept = np.empty(max(int(_KEPT_SHARE * widths * width), _FEWEST_KEPT), np.int64)
            kept_count = choose_best(nodes, np.empty(size, RANKING_ENTRY), _PER_BUCKET, kept)
            kept = kept[:kept_count]
            layers.append(_Layer(nodes.parents[:size].copy(), nodes.moves[:size].copy(), kept))
            roots = nodes.positions[kept]
            _deal_next_row(rules, roots, deck)
        return None


class _Layer(NamedTuple):
    """The tree of one round of a beam search."""

    parents: NDArray[np.int32]
    moves: Moves
    kept: Indices
    """For each root of the next round, the node of this round that it was dealt from."""


def _line_to(winner: int, endgame: Nodes, layers: list[_Layer]) -> list[int]:
    """The moves from the first root of a beam search to a node of its endgame."""
    root, line = trace(endgame.parents, endgame.moves, winner)
    for layer in reversed(layers):
        root, earlier_moves = trace(layer.parents, layer.moves, layer.kept[root])
        line = [*earlier_moves, DEAL, *line]
    return line


@kernel
def _deal_next_row(compiled: Records, positions: Positions, deck: Cards) -> None:
    for index in range(len(positions)):
        deal_row(compiled[0], positions[index], deck)
