"""Best-first search over the moves between two deals. It is never given the stock.

The top runs can be rearranged in very many ways that score about the same, and a plain best-first search
spends its whole budget on them. So positions that uncover the same cards share a bucket, and get a
count-based penalty that grows as the bucket fills.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_env.engine.compiler import Records, inline, kernel
from solitaire_env.engine.deals import below
from solitaire_env.engine.legality import MAX_MOVES, Moves, list_moves
from solitaire_env.engine.moves import COLUMNS, DEAL, PILES
from solitaire_env.engine.play import move_cards
from solitaire_env.engine.position import POSITION, Position, height, is_won, key_after, position_key
from solitaire_env.engine.rules import CompiledRules, Rules
from solitaire_env.features.declarations import Floats
from solitaire_env.features.measures import (
    BREAKS,
    MEASURE_COUNT,
    ColumnCache,
    column_cache,
    measure,
    weighted_sum,
)
from solitaire_env.unpickling import Restorable

from .boards import Indices
from .heap import QUEUE_ENTRY, pop, push
from .heuristics import Scores, force_safe_move, has_purpose, is_promising, scores_for
from .transpositions import is_new, table_size

Positions: TypeAlias = Records
Mask: TypeAlias = NDArray[np.int8]
Noise: TypeAlias = tuple[float, np.uint64]
"""The range of a random term that is added to each score, and the seed of that term."""

NO_NODE = -1
NO_NOISE: Noise = (0.0, np.uint64(0))
RANKING_ENTRY = np.dtype([("priority", np.float64), ("node", np.int64)])

_BUCKETS = 4093  # a prime
_HASH_BASE = 67  # another prime
_TIE_BREAK = 2.0**-48  # Times any node's number, this is less than the last digit of a float32.
_BREAKS_FOR_FULL_PENALTY = 10


class Nodes(NamedTuple):
    """The positions found, and the search's scratch buffers. A root is its own parent."""

    positions: Positions
    parents: NDArray[np.int32]
    moves: Moves
    scores: Floats
    """Each position's weighted score, or −inf if the rules do not allow dealing from it."""
    queue: Records
    """A binary heap of the nodes not yet expanded, the best first."""
    seen: NDArray[np.uint64]
    """The transposition table."""
    buckets: NDArray[np.uint16]
    bucket_sizes: NDArray[np.int32]
    scratch: Moves
    cache: ColumnCache
    measures: Floats


class Tree(Restorable):
    """The memory and the score weights of a search, which can be used for many searches in turn."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.scores = scores_for(rules)
        self.nodes = _allocate(0)

    def buffers(self, budget: int) -> Nodes:
        """The buffers, grown if necessary to hold a search of `budget` nodes."""
        capacity = budget + MAX_MOVES
        if len(self.nodes.positions) < capacity:
            self.nodes = _allocate(capacity)
        return self.nodes._replace(seen=self.nodes.seen[: table_size(capacity)])


def trace(parents: NDArray[np.int32], moves: Moves, node: int) -> tuple[int, list[int]]:
    """The root above `node`, and the moves from there."""
    line = []
    while parents[node] != node:
        line.append(int(moves[node]))
        node = int(parents[node])
    return node, line[::-1]


def _allocate(capacity: int) -> Nodes:
    return Nodes(
        positions=np.empty(capacity, POSITION),
        parents=np.empty(capacity, np.int32),
        moves=np.empty(capacity, np.int16),
        scores=np.empty(capacity, np.float32),
        queue=np.empty(capacity, QUEUE_ENTRY),
        seen=np.empty(table_size(capacity), np.uint64),
        buckets=np.empty(capacity, np.uint16),
        bucket_sizes=np.empty(_BUCKETS, np.int32),
        scratch=np.empty(2 * MAX_MOVES, np.int16),
        cache=column_cache(),
        measures=np.empty(MEASURE_COUNT, np.float32),
    )


@inline
def _with_tie_break(score: float, node: int) -> float:
    """Lower a float32 score by less than its last digit, and by more for a later node."""
    return score - (abs(score) + _TIE_BREAK) * node * _TIE_BREAK


@kernel
def choose_best(nodes: Nodes, ranking: Records, per_bucket: int, chosen: Indices) -> int:
    """Fill `chosen` with the best of the first `len(ranking)` nodes, and return how many it holds.

    Of two nodes with equal scores, the earlier comes first.
    """
    waiting = kept = 0
    for node in range(len(ranking)):
        score = nodes.scores[node]
        if score > -np.inf:
            push(ranking, waiting, node, _with_tie_break(score, node))
            waiting += 1
    nodes.bucket_sizes.fill(0)
    while waiting > 0 and kept < len(chosen):
        node = pop(ranking, waiting)
        waiting -= 1
        nodes.bucket_sizes[nodes.buckets[node]] += 1
        if nodes.bucket_sizes[nodes.buckets[node]] <= per_bucket:
            chosen[kept] = node
            kept += 1
    return kept


@inline
def _bucket(position: Position) -> int:
    """A hash of how many cards each top run covers and, roughly, how many are left on the table."""
    covered = int(position.starts[PILES]) // 2
    for column in range(COLUMNS):
        covered = covered * _HASH_BASE + height(position, column) - position.runs[column]
    return int(covered % _BUCKETS)


@inline
def _dealing_waits(rules: CompiledRules, position: Position, moves: Moves) -> bool:
    """Whether the position has a stock, and the rules do not allow dealing from it yet."""
    if not rules.deal_waits or position.stock_size == 0:
        return False
    count = list_moves(rules, position, moves)
    return bool(moves[count - 1] != DEAL)  # A legal deal move is listed last.


@inline
def score_node(
    rules: CompiledRules, weights: Scores, nodes: Nodes, node: int, key: np.uint64, noise: Noise
) -> float:
    """Store a new node's score and bucket, and return its priority in the queue."""
    position = nodes.positions[node]
    measure(rules, position, nodes.cache, nodes.measures)
    if position.stock_size > 0:
        score = weighted_sum(nodes.measures, weights.dealing)
        priority = score + weighted_sum(nodes.measures, weights.heuristic)
        count_penalty = weights.dealing_count_penalty
    else:
        score = weighted_sum(nodes.measures, weights.endgame)
        priority = score
        # The penalty shrinks near a win, where following the best line is faster than exploring.
        share = min(nodes.measures[BREAKS] / _BREAKS_FOR_FULL_PENALTY, 1)
        count_penalty = weights.endgame_count_penalty * share
    bucket = _bucket(position)
    nodes.buckets[node] = bucket
    nodes.bucket_sizes[bucket] += 1
    priority -= count_penalty * np.log2(np.float32(nodes.bucket_sizes[bucket]))
    noise_range, noise_seed = noise
    random_term = noise_range * below(key + noise_seed, 2**20) / 2**20
    waits = _dealing_waits(rules, position, nodes.scratch[MAX_MOVES:])
    nodes.scores[node] = -np.inf if waits else score + random_term
    return float(priority + random_term)


@inline
def _exclude_masked(rules: CompiledRules, nodes: Nodes, mask: Mask, ordered: bool) -> None:
    """Mark as seen every position that a masked move from the first root leads to."""
    root = nodes.positions[0]
    key = position_key(root, ordered)
    for index in range(list_moves(rules, root, nodes.scratch)):
        move = int(np.int64(nodes.scratch[index]))
        if mask[rules.action_of_move[move]]:
            continue
        if move == DEAL:
            nodes.scores[0] = -np.inf
        else:
            is_new(nodes.seen, key_after(root, key, move, ordered))


@kernel
def best_first_search(
    compiled: Records,
    weights: Scores,
    nodes: Nodes,
    roots: Positions,
    mask: Mask,
    budget: int,
    ordered: bool,
    pruned: bool,
    noise: Noise,
) -> tuple[int, int]:
    """Score about `budget` positions that can be reached from `roots`, whose stocks are equal.

    `mask` is the action mask of the first root, or is empty. `ordered` says that column order matters, as it
    does when the stock is known. `pruned` tries only moves with a purpose, and forces safe endgame moves.

    Returns:
        The number of nodes, and the won node that stopped the search or `NO_NODE`. Node n is root n.
    """
    rules = compiled[0]
    positions = nodes.positions
    moves = nodes.scratch
    nodes.seen.fill(0)
    nodes.bucket_sizes.fill(0)
    size = waiting = len(roots)
    for node in range(size):
        positions[node] = roots[node]
        nodes.parents[node] = node
        key = position_key(positions[node], ordered)
        is_new(nodes.seen, key)
        priority = score_node(rules, weights, nodes, node, key, noise)
        push(nodes.queue, node, node, priority)
        if is_won(positions[node]):
            return node + 1, node
    if len(mask) > 0:
        _exclude_masked(rules, nodes, mask, ordered)
    while waiting > 0 and size < budget:
        parent = pop(nodes.queue, waiting)
        waiting -= 1
        position = positions[parent]
        parent_key = position_key(position, ordered)
        count = list_moves(rules, position, moves)
        if pruned and position.stock_size == 0:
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
            positions[size] = position
            nodes.parents[size] = parent
            nodes.moves[size] = move
            move_cards(rules, positions[size], move)
            priority = score_node(rules, weights, nodes, size, key, noise)
            push(nodes.queue, waiting, size, priority)
            if is_won(positions[size]):
                return size + 1, size
            size += 1
            waiting += 1
    return size, NO_NODE
