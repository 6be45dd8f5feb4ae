"""Best-first search over the moves between two deals. It is never given the stock.

Top runs can be rearranged in endless ways that rate about the same, and a plain search drowns in them. So
positions that uncover the same cards share a bucket, and get a count-based penalty as it fills.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_env.engine.compiled_rules import CompiledRules, compile_rules
from solitaire_env.engine.compiler import NO, Records, inline, kernel
from solitaire_env.engine.deals import Cards
from solitaire_env.engine.keys import key_after, position_key
from solitaire_env.engine.legality import MAX_MOVES, Moves, list_moves
from solitaire_env.engine.moves import COLUMNS, DEAL, PILES
from solitaire_env.engine.play import deal_row, move_cards
from solitaire_env.engine.position import POSITION, Position, height, is_won
from solitaire_env.engine.random import below
from solitaire_env.engine.rules import Rules
from solitaire_env.features.measures import (
    BREAKS,
    MEASURE_COUNT,
    ColumnCache,
    Floats,
    measure,
    new_column_cache,
    weighted_sum,
)
from solitaire_env.unpickling import Restorable

from .containers import QUEUE_ENTRY, is_new, pop, push, table_size
from .pruning import force_safe_move, has_purpose, is_promising
from .scores import Scores, scores_for

Positions: TypeAlias = Records
Indices: TypeAlias = NDArray[np.int64]
Noise: TypeAlias = tuple[float, np.uint64]

NO_NODE = -1
_BUCKETS, _HASH_BASE = 4093, 67  # primes
_RANKED = np.dtype([("priority", np.float64), ("node", np.int64)])
_TIE_BREAK = 2.0**-48  # times any node's number, still less than a float32's last digit


class Nodes(NamedTuple):
    """The positions found, and the search's own bookkeeping. A root is its own parent."""

    positions: Positions
    parents: NDArray[np.int32]
    moves: Moves
    values: NDArray[np.float32]
    """Each position's rating, or −inf if the rules do not allow dealing from it."""
    queue: Records
    """A binary heap of the nodes not yet expanded, the best first."""
    seen: NDArray[np.uint64]
    """The transposition table."""
    buckets: NDArray[np.uint16]
    bucket_sizes: NDArray[np.int32]
    scratch: Moves
    cache: ColumnCache
    measures: Floats


class Surveys(NamedTuple):
    """What searches from several positions found, a row each."""

    positions: Positions
    """The best few to deal from, the best first."""
    values: Floats
    """Their ratings, and −inf where there are no more."""
    sizes: Indices
    won: NDArray[np.bool_]


class Tree(Restorable):
    """A search that can be run again and again in the same memory."""

    def __init__(self, rules: Rules) -> None:
        self.rules, self.scores = rules, scores_for(rules)
        self.size = 0
        self.winner = NO_NODE
        self.nodes = _allocate(0)

    def search(
        self,
        roots: Positions,
        budget: int,
        *,
        pruned: bool = False,
        ordered: bool = False,
        noise: float = 0.0,
        salt: int = 0,
    ) -> None:
        """Rate about `budget` positions that can be reached from `roots`, or stop at a won one.

        Args:
            roots: Positions with equal stocks.
            budget: The number of nodes.
            pruned: Whether to try only moves with a purpose, and in the endgame to force safe ones.
            ordered: Whether column order matters, as it does to one who knows the stock.
            noise: The range of a disturbance that is added to each rating.
            salt: Chooses the disturbances.
        """
        nodes, salted_noise = self._room(max(budget, len(roots))), (float(noise), np.uint64(salt))
        self.size, self.winner = _search(
            compile_rules(self.rules), self.scores, nodes, roots, budget, ordered, pruned, salted_noise
        )

    def best(self, count: int, per_bucket: int | None = None) -> Indices:
        """Up to `count` nodes to deal from, the best first, with at most `per_bucket` of one bucket."""
        chosen = np.empty(count, np.int64)
        return chosen[: _choose(self.nodes, np.empty(self.size, _RANKED), per_bucket or count, chosen)]

    def survey(self, roots: Positions, budget: int, count: int, per_bucket: int, *, pruned: bool) -> Surveys:
        """Search from each of `roots` in turn, and keep only the `best` of each."""
        found = Surveys(
            np.empty((len(roots), count), POSITION),
            np.full((len(roots), count), -np.inf, np.float32),
            np.empty(len(roots), np.int64),
            np.empty(len(roots), np.bool_),
        )
        ranking, chosen = np.empty(budget + MAX_MOVES, _RANKED), np.empty(count, np.int64)
        compiled, nodes = compile_rules(self.rules), self._room(budget)
        _survey(compiled, self.scores, nodes, roots, budget, pruned, per_bucket, ranking, chosen, found)
        return found

    def line(self, node: int) -> list[int]:
        """The moves that lead to `node` from its root."""
        return trace(self.nodes.parents, self.nodes.moves, node)[1]

    def _room(self, budget: int) -> Nodes:
        room = budget + MAX_MOVES
        if len(self.nodes.positions) < room:
            self.nodes = _allocate(room)
        return self.nodes._replace(seen=self.nodes.seen[: table_size(room)])


def trace(parents: NDArray[np.int32], moves: Moves, node: int) -> tuple[int, list[int]]:
    """The root above `node`, and the moves from there."""
    line = []
    while parents[node] != node:
        line.append(int(moves[node]))
        node = int(parents[node])
    return node, line[::-1]


def _allocate(room: int) -> Nodes:
    return Nodes(
        positions=np.empty(room, POSITION),
        parents=np.empty(room, np.int32),
        moves=np.empty(room, np.int16),
        values=np.empty(room, np.float32),
        queue=np.empty(room, QUEUE_ENTRY),
        seen=np.empty(table_size(room), np.uint64),
        buckets=np.empty(room, np.uint16),
        bucket_sizes=np.empty(_BUCKETS, np.int32),
        scratch=np.empty(2 * MAX_MOVES, np.int16),
        cache=new_column_cache(),
        measures=np.empty(MEASURE_COUNT, np.float32),
    )


@kernel
def _choose(nodes: Nodes, ranking: Records, per_bucket: int, chosen: Indices) -> int:
    """Fill `chosen` from the first `len(ranking)` nodes, and return how far. Of equals, the earlier wins."""
    waiting = kept = 0
    for node in range(len(ranking)):
        value = nodes.values[node]
        if value > -np.inf:
            push(ranking, waiting, node, value - (abs(value) + _TIE_BREAK) * node * _TIE_BREAK)
            waiting += 1
    nodes.bucket_sizes.fill(0)
    while waiting and kept < len(chosen):
        node = chosen[kept] = pop(ranking, waiting)
        nodes.bucket_sizes[nodes.buckets[node]] += 1
        waiting, kept = waiting - 1, kept + (nodes.bucket_sizes[nodes.buckets[node]] <= per_bucket)
    return kept


@inline
def _bucket(position: Position) -> int:
    """A hash of how many cards each top run covers and, roughly, how many are left on the table."""
    covered = int(position.starts[PILES]) // 2
    for column in range(COLUMNS):
        covered = covered * _HASH_BASE + height(position, column) - position.runs[column]
    return int(covered % _BUCKETS)


@kernel
def _rate_node(
    rules: CompiledRules, scores: Scores, nodes: Nodes, node: int, key: np.uint64, salted_noise: Noise
) -> float:
    """Note a new node's value and bucket, and return its priority."""
    position, moves = nodes.positions[node], nodes.scratch[MAX_MOVES:]
    measure(rules, position, nodes.cache, nodes.measures)
    if position.stock_size:
        value, count_penalty = weighted_sum(nodes.measures, scores.dealing), scores.dealing_count_penalty
        priority = value + weighted_sum(nodes.measures, scores.heuristic)
    else:
        value = priority = weighted_sum(nodes.measures, scores.endgame)
        count_penalty = scores.endgame_count_penalty * min(
            nodes.measures[BREAKS] / 10, 1
        )  # near a win, go straight on
    bucket = nodes.buckets[node] = _bucket(position)
    nodes.bucket_sizes[bucket] += 1
    priority -= count_penalty * np.log2(np.float32(nodes.bucket_sizes[bucket]))
    disturbance = salted_noise[0] * below(key + salted_noise[1], 2**20) / 2**20
    waits = rules.deal_waits and position.stock_size and moves[list_moves(rules, position, moves) - 1] != DEAL
    nodes.values[node] = -np.inf if waits else value + disturbance
    return float(priority + disturbance)


@kernel
def _search(
    compiled: Records,
    scores: Scores,
    nodes: Nodes,
    roots: Positions,
    budget: int,
    ordered: bool,
    pruned: bool,
    salted_noise: Noise,
) -> tuple[int, int]:
    """Returns the number of nodes, and a won one or `NO_NODE`. Node n is root n."""
    rules, positions, moves = compiled[0], nodes.positions, nodes.scratch
    nodes.seen.fill(0)
    nodes.bucket_sizes.fill(0)
    size = waiting = len(roots)
    for node in range(size):
        positions[node], nodes.parents[node] = roots[node], node
        key = position_key(positions[node], ordered)
        is_new(nodes.seen, key)
        push(nodes.queue, node, node, _rate_node(rules, scores, nodes, node, key, salted_noise))
    while waiting and size < budget:
        parent = pop(nodes.queue, waiting)
        waiting -= 1
        position = positions[parent]
        parent_key = position_key(position, ordered)
        count = list_moves(rules, position, moves)
        if pruned and not position.stock_size:
            count = force_safe_move(position, moves, count)
        for index in range(count):
            move = int(np.int64(moves[index]))
            if move == DEAL or not is_promising(rules, position, move, ordered):
                continue
            if pruned and not has_purpose(rules, position, move):
                continue
            key = key_after(position, parent_key, move, ordered)
            if not is_new(nodes.seen, key):
                continue
            positions[size], nodes.parents[size], nodes.moves[size] = position, parent, move
            move_cards(rules, positions[size], move)
            push(nodes.queue, waiting, size, _rate_node(rules, scores, nodes, size, key, salted_noise))
            size, waiting = size + 1, waiting + 1
            if is_won(positions[size - 1]):
                return size, size - 1
    return size, NO_NODE


@kernel
def _survey(
    compiled: Records,
    scores: Scores,
    nodes: Nodes,
    roots: Positions,
    budget: int,
    pruned: bool,
    per_bucket: int,
    ranking: Records,
    chosen: Indices,
    found: Surveys,
) -> None:
    positions, values, sizes, won = found
    for row in range(len(roots)):
        root, quiet = roots[row : row + 1], (0.0, np.uint64(0))
        sizes[row], winner = _search(compiled, scores, nodes, root, budget, NO, pruned, quiet)
        won[row] = winner != NO_NODE
        for place in range(_choose(nodes, ranking[: sizes[row]], per_bucket, chosen)):
            positions[row, place], values[row, place] = (
                nodes.positions[chosen[place]],
                nodes.values[chosen[place]],
            )


def deal_to(rules: Rules, positions: Positions, deck: Cards) -> Positions:
    """Copies of `positions`, each with the next row of `deck` dealt onto it."""
    dealt = positions.copy()
    _deal_to(compile_rules(rules), dealt, deck)
    return dealt


@kernel
def _deal_to(compiled: Records, positions: Positions, deck: Cards) -> None:
    for index in range(len(positions)):
        deal_row(compiled[0], positions[index], deck)
