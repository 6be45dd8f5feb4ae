"""The solver, which knows the stock: beams find a win, and a complete search rules one out."""

import time
from itertools import count

from solitaire_env import Game, Move, Rules
from solitaire_env.engine.deals import Cards
from solitaire_env.engine.game import game_arrays
from solitaire_env.engine.moves import DEAL, decode_move

from .proof import search_all
from .tree import NO_NODE, Positions, Tree, deal_to, trace

_NARROWEST, _WIDEST = 300, 150_000  # nodes between two deals
_GROWTH = 1.6
_ENDGAME_SHARE = 8
_KEPT_SHARE = 0.1
_PER_BUCKET = 2
_COUNT_PENALTY = 5  # times the planner's: a hard deal is won by a line that looks poor for a while
_NOISE = 0.7
_LARGEST_PROOF = 4_000_000  # about 1 GB


class _Budget:
    """What is left to spend on a deal, in nodes or by the clock."""

    def __init__(self, nodes: int | None, seconds: float | None) -> None:
        self._nodes, self._seconds = nodes, seconds
        self._start = time.monotonic()
        self.spent = 0

    def allow(self, wanted: int) -> int:
        if self._nodes is not None:
            return max(min(wanted, self._nodes - self.spent), 0)
        assert self._seconds is not None
        elapsed = time.monotonic() - self._start
        pace = self.spent / elapsed if self.spent and elapsed else float("inf")
        return 0 if elapsed >= self._seconds else int(min(wanted, pace * (self._seconds - elapsed)))


class Solver:
    """Decides deals of one game, spending `nodes` or `seconds` on each."""

    def __init__(self, rules: Rules, nodes: int | None, seconds: float | None) -> None:
        self._tree = Tree(rules)
        scores = self._tree.scores
        self._tree.scores = scores._replace(
            dealing_count_penalty=_COUNT_PENALTY * scores.dealing_count_penalty
        )
        self._rules, self._limits = rules, (nodes, seconds)
        root, deck = game_arrays(Game(rules, deal=0))  # compile now, off the first deal's clock
        self._tree.search(deal_to(rules, root, deck), 1)
        search_all(rules, root, deck, 1)

    def solve(self, game: Game) -> tuple[str, list[Move]]:
        """`won` with the moves that win, or `unwinnable` or `undecided` with none."""
        root, deck = game_arrays(game)
        budget, width, proof_size = _Budget(*self._limits), _NARROWEST, 0
        for attempt in count():
            if not budget.allow(1):
                break
            spent = budget.spent
            win = self._beam(root, deck, width, attempt, budget)
            if win is None and proof_size < _LARGEST_PROOF:
                # Where the beam runs out of positions, the game is small, and a proof is worth more.
                cramped = budget.spent - spent < 2 * width
                proof_size = min(max(width, 4 * proof_size if cramped else 0), _LARGEST_PROOF)
                proof = search_all(self._rules, root, deck, max(budget.allow(proof_size), 1))
                budget.spent += proof.nodes
                if proof.complete:
                    return "unwinnable", []
                win = proof.win
            if win is not None:
                return "won", [decode_move(move) for move in win]
            width = min(int(width * _GROWTH), _WIDEST)
        return "undecided", []

    def _beam(
        self, roots: Positions, deck: Cards, width: int, attempt: int, budget: _Budget
    ) -> list[int] | None:
        """Keep the best positions before each deal, and search on from all of them at once."""
        tree, stages = self._tree, []
        while len(roots) and budget.allow(1):
            stock = bool(roots["stock_size"][0])
            nodes = budget.allow(width if stock else _ENDGAME_SHARE * width)
            tree.search(roots, nodes, ordered=stock, noise=_NOISE * (attempt > 0), salt=attempt)
            budget.spent += tree.size
            if not stock:
                break
            kept = tree.best(int(_KEPT_SHARE * width), _PER_BUCKET)
            stages.append(
                (tree.nodes.parents[: tree.size].copy(), tree.nodes.moves[: tree.size].copy(), kept)
            )
            roots = deal_to(self._rules, tree.nodes.positions[kept], deck)
        else:
            return None
        if tree.winner == NO_NODE:
            return None
        root, line = trace(tree.nodes.parents, tree.nodes.moves, tree.winner)
        for parents, moves, kept in reversed(stages):
            root, before = trace(parents, moves, kept[root])
            line = [*before, DEAL, *line]
        return line
