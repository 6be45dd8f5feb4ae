"""Best-first search over the moves between two deals. It is never given the stock.

Top runs can be rearranged in endless ways that rate about the same, and a plain search drowns in them. So
positions that uncover the same cards form a family, and each loses priority as its family grows.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_env.engine._deals import Cards
from solitaire_env.engine._jit import inline, kernel
from solitaire_env.engine._keys import key_after, position_key
from solitaire_env.engine._legality import MAX_MOVES, Moves, list_moves
from solitaire_env.engine._memory import OwnsMemory
from solitaire_env.engine._moves import COLUMNS, DEAL, FOUNDATION, PILES, source_of, target_of
from solitaire_env.engine._play import deal_row, move_cards
from solitaire_env.engine._position import POSITION, Position, height, is_won
from solitaire_env.engine._random import below
from solitaire_env.engine._rulebook import Rulebook, rulebook
from solitaire_env.engine._rules import Rules

from .._features.choices import is_distinct, is_idle_take_back
from .._features.measures import BREAKS, MEASURE_COUNT, Floats, Memo, measure, new_memo, weigh
from .._features.scores import Scores, scores_for
from .containers import QUEUE_ENTRY, is_new, pop, push, table_size

Positions: TypeAlias = NDArray[np.void]
Indices: TypeAlias = NDArray[np.int64]
Jitter: TypeAlias = tuple[float, np.uint64]

NO_NODE = -1
_FAMILIES = 4093


class Nodes(NamedTuple):
    """The positions found, and the search's own books. A root is its own parent."""

    positions: Positions
    parents: NDArray[np.int32]
    moves: Moves
    values: NDArray[np.float32]
    """Each position's rating, or −inf if the rules do not allow dealing from it."""
    queue: NDArray[np.void]
    """A binary heap of the nodes not yet expanded, the best first."""
    seen: NDArray[np.uint64]
    """An open hash table of position keys."""
    families: NDArray[np.uint16]
    family_sizes: NDArray[np.int32]
    scratch: Moves
    memo: Memo
    measures: Floats


class Tree(OwnsMemory):
    """A search that can be run again and again in the same memory."""

    def __init__(self, rules: Rules) -> None:
        self.rules, self.scores = rules, scores_for(rules)
        self.size = 0
        self.winner = NO_NODE
        self.nodes = _allocate(0)

    def search(
        self, roots: Positions, budget: int, *, ordered: bool = False, noise: float = 0.0, salt: int = 0
    ) -> None:
        """Rate about `budget` positions that can be reached from `roots`, or stop at a won one.

        Args:
            roots: Positions with equal stocks.
            budget: The number of nodes.
            ordered: Whether column order matters, as it does to one who knows the stock.
            noise: The range of a disturbance that is added to each rating.
            salt: Chooses the disturbances.
        """
        room = max(budget, len(roots)) + MAX_MOVES
        if len(self.nodes.positions) < room:
            self.nodes = _allocate(room)
        nodes = self.nodes._replace(seen=self.nodes.seen[: table_size(room)])
        jitter = (float(noise), np.uint64(salt))
        self.size, self.winner = _search(
            rulebook(self.rules), self.scores, nodes, roots, budget, ordered, jitter
        )

    def best(self, count: int, per_family: int | None = None) -> Indices:
        """Up to `count` nodes to deal from, the best first, with at most `per_family` of one family."""
        order = np.argsort(-self.nodes.values[: self.size], kind="stable")
        return order[: _thin(self.nodes, order, count, per_family or count)]

    def line(self, node: int) -> list[int]:
        """The moves that lead to `node` from its root."""
        return trace(self.nodes.parents, self.nodes.moves, node)[1]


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
        families=np.empty(room, np.uint16),
        family_sizes=np.empty(_FAMILIES, np.int32),
        scratch=np.empty(2 * MAX_MOVES, np.int16),
        memo=new_memo(),
        measures=np.empty(MEASURE_COUNT, np.float32),
    )


@kernel
def _thin(nodes: Nodes, order: Indices, count: int, per_family: int) -> int:
    """Move the nodes to keep to the front of `order`, and return how many they are."""
    nodes.family_sizes.fill(0)
    kept = 0
    for node in order:
        if kept == count or nodes.values[node] == -np.inf:
            break
        order[kept] = node
        nodes.family_sizes[nodes.families[node]] += 1
        kept += nodes.family_sizes[nodes.families[node]] <= per_family
    return kept


@inline
def _family(position: Position) -> int:
    """A hash of how many cards each top run covers and, roughly, how many are left on the table."""
    covered = int(position.starts[PILES]) // 2
    for column in range(COLUMNS):
        covered = covered * 67 + height(position, column) - position.runs[column]
    return int(covered % _FAMILIES)


@kernel
def _rate_node(
    rules: Rulebook, scores: Scores, nodes: Nodes, node: int, key: np.uint64, jitter: Jitter
) -> float:
    """Note a new node's value and family, and return its priority."""
    position, moves = nodes.positions[node], nodes.scratch[MAX_MOVES:]
    measure(rules, position, nodes.memo, nodes.measures)
    if position["stock_size"]:
        value, crowding = weigh(nodes.measures, scores.dealing), scores.dealing_crowding
        priority = value + weigh(nodes.measures, scores.promise)
    else:
        value = priority = weigh(nodes.measures, scores.endgame)
        crowding = scores.endgame_crowding * min(nodes.measures[BREAKS] / 10, 1)  # near a win, go straight on
    family = nodes.families[node] = _family(position)
    nodes.family_sizes[family] += 1
    priority -= crowding * np.log2(np.float32(nodes.family_sizes[family]))
    disturbance = jitter[0] * below(key + jitter[1], 2**20) / 2**20
    waits = (
        rules.deal_waits and position["stock_size"] and moves[list_moves(rules, position, moves) - 1] != DEAL
    )
    nodes.values[node] = -np.inf if waits else value + disturbance
    return float(priority + disturbance)


@kernel
def _search(
    books: NDArray[np.void],
    scores: Scores,
    nodes: Nodes,
    roots: Positions,
    budget: int,
    ordered: bool,
    jitter: Jitter,
) -> tuple[int, int]:
    """Returns the number of nodes, and a won one or `NO_NODE`. Node n is root n."""
    rules, positions, moves = books[0], nodes.positions, nodes.scratch
    nodes.seen.fill(0)
    nodes.family_sizes.fill(0)
    size = waiting = len(roots)
    for node in range(size):
        positions[node], nodes.parents[node] = roots[node], node
        key = position_key(positions[node], ordered)
        is_new(nodes.seen, key)
        push(nodes.queue, node, node, _rate_node(rules, scores, nodes, node, key, jitter))
    while waiting and size < budget:
        parent = pop(nodes.queue, waiting)
        waiting -= 1
        position = positions[parent]
        parent_key = position_key(position, ordered)
        for index in range(list_moves(rules, position, moves)):
            move = int(np.int64(moves[index]))
            if move == DEAL or not _is_promising(rules, position, move, ordered):
                continue
            key = key_after(position, parent_key, move, ordered)
            if not is_new(nodes.seen, key):
                continue
            positions[size], nodes.parents[size], nodes.moves[size] = position, parent, move
            move_cards(rules, positions[size], move)
            push(nodes.queue, waiting, size, _rate_node(rules, scores, nodes, size, key, jitter))
            size, waiting = size + 1, waiting + 1
            if is_won(positions[size - 1]):
                return size, size - 1
    return size, NO_NODE


@inline
def _is_promising(rules: Rulebook, position: np.void, move: int, ordered: bool) -> bool:
    """Cards come back from a foundation freely only in the endgame, and never to an empty column."""
    if source_of(move) != FOUNDATION:
        return ordered or is_distinct(position, move)
    if position["stock_size"]:
        return not is_idle_take_back(rules, position, move)
    return bool(position["runs"][target_of(move)] > 0)


def deal_to(rules: Rules, positions: Positions, deck: Cards) -> Positions:
    """Copies of `positions`, each with the next row of `deck` dealt onto it."""
    dealt = positions.copy()
    _deal_to(rulebook(rules), dealt, deck)
    return dealt


@kernel
def _deal_to(books: NDArray[np.void], positions: Positions, deck: Cards) -> None:
    for index in range(len(positions)):
        deal_row(books[0], positions[index], deck)
