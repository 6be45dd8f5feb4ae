"""The solver, which knows the stock. A beam search finds wins, and a complete search proves losses."""

import time
from itertools import count
from math import inf
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Game, Move, Rules
from solitaire_env.engine.checks import InputError, check_integer
from solitaire_env.engine.compiler import Records, inline, kernel
from solitaire_env.engine.deals import Cards
from solitaire_env.engine.game import game_arrays
from solitaire_env.engine.legality import MAX_MOVES, Moves, list_moves
from solitaire_env.engine.moves import COLUMNS, DEAL, PILES, decode_move
from solitaire_env.engine.play import deal_row, play
from solitaire_env.engine.position import POSITION, Position, card_at, height, is_won, position_key
from solitaire_env.engine.rules import compile_rules

from .containers import table_size
from .tree import NO_NODE, RANKING_ENTRY, Positions, Tree, best_first_search, choose_best, trace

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
    seconds = DEFAULT_SECONDS if seconds is None else seconds
    if isinstance(seconds, bool) or not (isinstance(seconds, Real) and 0 < seconds < inf):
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
        pace = self.spent / elapsed if self.spent and elapsed else inf
        return 0 if elapsed >= self._seconds else int(min(wanted, pace * (self._seconds - elapsed)))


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
        if game.won:
            return Solution("won", [], 0)
        root, deck = game_arrays(game)
        budget = _Budget(*self._limits)
        width = _NARROWEST
        proof_size = 0
        for attempt in count():
            if not budget.allow(1):
                break
            spent = budget.spent
            win = self._beam(root, deck, width, attempt, budget)
            if win is None and proof_size < _LARGEST_PROOF:
                # If the beam ran out of positions, the game is small, and a proof is likely to finish.
                exhausted = budget.spent - spent < 2 * width
                proof_size = min(max(width, 4 * proof_size if exhausted else 0), _LARGEST_PROOF)
                nodes, is_lost, win = search_all(self._rules, root, deck, max(budget.allow(proof_size), 1))
                budget.spent += nodes
                if is_lost:
                    return Solution("unwinnable", [], budget.spent)
            if win is not None:
                return Solution("won", [decode_move(move) for move in win], budget.spent)
            width = min(int(width * _GROWTH), _WIDEST)
        return Solution("undecided", [], budget.spent)

    def _beam(
        self, roots: Positions, deck: Cards, width: int, attempt: int, budget: _Budget
    ) -> list[int] | None:
        """Keep the best positions before each row, and continue from all of them in one search."""
        rules = compile_rules(self._rules)
        noise = _NOISE if attempt else 0.0, np.uint64(attempt)
        rounds = []
        while len(roots) and budget.allow(1):
            rows_left = int(roots["stock_size"][0]) // COLUMNS
            has_stock = rows_left > 0
            widths = _ROUND_GROWTH ** (_ROWS_AT_WIDTH - rows_left) if has_stock else _ENDGAME_WIDTHS
            allowed = budget.allow(int(widths * width))
            nodes = self._tree.reserve(max(allowed, len(roots)))
            # Pruning finds most wins sooner but misses some, such as those that prepare for a known row. So
            # every second attempt does without it before the last deal, and every fourth in the endgame.
            pruned = attempt % 2 == 0 if has_stock else attempt % 4 != 3
            size, winner = best_first_search(
                rules, self._scores, nodes, roots, np.empty(0, np.int8), allowed, has_stock, pruned, noise
            )
            budget.spent += size
            if not has_stock:
                break
            kept = np.empty(max(int(_KEPT_SHARE * widths * width), _FEWEST_KEPT), np.int64)
            kept = kept[: choose_best(nodes, np.empty(size, RANKING_ENTRY), _PER_BUCKET, kept)]
            rounds.append((nodes.parents[:size].copy(), nodes.moves[:size].copy(), kept))
            roots = nodes.positions[kept]
            _deal_next_row(rules, roots, deck)
        else:
            return None
        if winner == NO_NODE:
            return None
        root, line = trace(nodes.parents, nodes.moves, winner)
        for parents, moves, kept in reversed(rounds):
            root, before = trace(parents, moves, kept[root])
            line = [*before, DEAL, *line]
        return line


@kernel
def _deal_next_row(compiled: Records, positions: Positions, deck: Cards) -> None:
    for index in range(len(positions)):
        deal_row(compiled[0], positions[index], deck)


def search_all(rules: Rules, root: Positions, deck: Cards, budget: int) -> tuple[int, bool, list[int] | None]:
    """The complete search: visit about `budget` positions that can be reached from `root`, breadth first.

    No other search may report a position as unwinnable. This one tries every legal move, and compares
    positions card by card. Column order is ignored only once the stock is empty, when the rules ignore it.

    Returns:
        The number of nodes, whether the position is unwinnable, and the moves of a win if one was found.
    """
    capacity = budget + MAX_MOVES
    positions = np.empty(capacity, POSITION)
    parents = np.empty(capacity, np.int32)
    moves = np.empty(capacity, np.int16)
    table = np.full(table_size(capacity), NO_NODE, np.int32)
    scratch = np.empty(MAX_MOVES, np.int16)
    positions[0] = root[0]
    parents[0] = 0
    size, expanded = _search_all(
        compile_rules(rules), deck, budget, positions, parents, moves, table, scratch
    )
    won = bool(is_won(positions.view(np.recarray)[size - 1]))
    return size, expanded == size and not won, trace(parents, moves, size - 1)[1] if won else None


@inline
def _same_pile(first: Position, pile: int, second: Position, other: int) -> bool:
    if first.hashes[pile] != second.hashes[other] or height(first, pile) != height(second, other):
        return False
    for depth in range(height(first, pile)):
        if card_at(first, pile, depth) != card_at(second, other, depth):
            return False
    return True


@inline
def _same_position(first: Position, second: Position) -> bool:
    if first.stock_size != second.stock_size:
        return False
    matched = 0  # a bit for each pile of `second` that has a partner
    for pile in range(PILES):
        fixed = first.stock_size > 0 or pile >= COLUMNS
        for other in range(pile if fixed else 0, pile + 1 if fixed else COLUMNS):
            if not matched >> other & 1 and _same_pile(first, pile, second, other):
                matched |= 1 << other
                break
        else:
            return False
    return True


@inline
def _is_new(table: NDArray[np.int32], positions: Positions, node: int) -> bool:
    """Add `node` to the table unless its position is there already."""
    position = positions[node]
    key = position_key(position, position["stock_size"] > 0)
    slot = int(np.int64(key >> np.uint64(1))) & len(table) - 1
    while table[slot] != NO_NODE:
        if _same_position(position, positions[table[slot]]):
            return False
        slot = slot + 1 & len(table) - 1
    table[slot] = node
    return True


@kernel
def _search_all(
    compiled: Records,
    deck: Cards,
    budget: int,
    positions: Positions,
    parents: NDArray[np.int32],
    moves: Moves,
    table: NDArray[np.int32],
    legal: Moves,
) -> tuple[int, int]:
    """Returns how many nodes were found and how many expanded. A won position is the last found."""
    size = 1
    expanded = 0
    _is_new(table, positions, expanded)
    while expanded < size < budget:
        for index in range(list_moves(compiled[0], positions[expanded], legal)):
            positions[size] = positions[expanded]
            parents[size] = expanded
            moves[size] = legal[index]
            play(compiled[0], positions[size], deck, legal[index])
            if _is_new(table, positions, size):
                size += 1
            if is_won(positions[size - 1]):
                return size, expanded
        expanded += 1
    return size, expanded
