"""Afterstates: for each board of a batch, the best positions to deal from and the actions that lead there."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from solitaire_env.board.layout import BOARD_SIZE, read_board, write_position
from solitaire_env.board.masks import check_masks
from solitaire_env.core.threads import MAX_THREADS, in_threads
from solitaire_env.engine.checks import InputError, check_integer
from solitaire_env.engine.compiler import Records, inline, kernel
from solitaire_env.engine.compiler.intrinsics import copy_bytes
from solitaire_env.engine.legality import MAX_MOVES, Moves, is_forward, list_moves
from solitaire_env.engine.moves import DEAL
from solitaire_env.engine.play import move_cards
from solitaire_env.engine.position import POSITION, Position
from solitaire_env.engine.rules import CompiledRules, Rules, compile_rules
from solitaire_env.features.declarations import Floats

from .boards import Boards, Indices, as_boards, rows_left
from .heuristics import Scores
from .tree import (
    NO_NODE,
    NO_NOISE,
    RANKING_ENTRY,
    Mask,
    Nodes,
    Tree,
    best_first_search,
    choose_best,
    score_node,
)

MAX_SEARCH_NODES = 3_200_000  # about 800 MB

_PER_BUCKET = 4  # A board's afterstates include at most this many that uncover the same cards.
_EXPECTED_ACTIONS = 200  # A batch whose afterstates need more actions than this on average is searched twice.
_NO_MASKS = np.empty((1, 0), np.int8)


@dataclass(frozen=True, eq=False)
class Afterstates:
    """The afterstates of a batch of boards, one a row. Each board's rows are together, the best score first.

    Attributes:
        boards: Shape (rows, 174): the positions to deal from, or after the last deal, where the line ends.
        offsets: Shape (n + 1,): board i has the rows from `offsets[i]` up to `offsets[i + 1]`.
        scores: Shape (rows,): the hand-written score. It compares the rows of one board.
        won: Shape (rows,): whether the row is a won game.
        nodes: Shape (n,): the number of positions searched for each board.
    """

    boards: Boards = field(repr=False)
    offsets: Indices
    scores: Floats = field(repr=False)
    won: NDArray[np.bool_] = field(repr=False)
    nodes: Indices = field(repr=False)
    _actions: NDArray[np.int16] = field(repr=False)
    _lengths: Indices = field(repr=False)
    _starts: Indices = field(repr=False)

    def actions(self, row: int) -> list[int]:
        """The actions that lead to a row's board, followed by the deal move if the stock is not empty."""
        start = self._starts[row]
        actions: list[int] = self._actions[start : start + self._lengths[row]].tolist()
        return actions


def afterstates(
    rules: str | Rules,
    boards: ArrayLike,
    *,
    nodes: int = 300,
    count: int = 16,
    masks: ArrayLike | None = None,
    num_threads: int = 1,
) -> Afterstates:
    """Search from each board for the best positions to deal from. Every board gets at least one.

    A board whose stock is empty gets one row: a win if the search finds one, and otherwise the best line.

    Args:
        boards: `"board"` observations, of shape (n, size), or (size,) for one.
        nodes: About how many positions to search for each board.
        count: The most afterstates to return for each board.
        masks: The boards' action masks. In the middle of a round, they keep the search away from the
            neighbouring positions that the env has already seen.
        num_threads: Threads to spread the boards over. The results do not depend on it.
    """
    rules = Rules.of(rules)
    roots = as_boards(rules, boards)
    nodes = check_integer("nodes", nodes, 1, MAX_SEARCH_NODES)
    count = min(check_integer("count", count, 1), nodes + MAX_MOVES)
    threads = check_integer("num_threads", num_threads, 1, MAX_THREADS)
    allowed = None if masks is None else playable_masks(rules, masks, roots)

    def search(rows: slice) -> Afterstates:
        share = None if allowed is None else allowed[rows]
        return find_afterstates(Tree(rules), roots[rows], nodes, count, masks=share)

    return concatenate(in_threads(search, len(roots), threads))


def playable_masks(rules: Rules, masks: ArrayLike, boards: Boards) -> Mask:
    """One action mask for each board, as kernels take them. Only a game that has ended has an empty one."""
    allowed = check_masks(rules, masks, len(boards))
    empty = ~allowed.any(axis=1) & (rows_left(boards) > 0)
    if empty.any():
        raise InputError(f"the mask of board {empty.argmax()} allows no action; 1 marks an allowed action")
    return np.array(allowed, np.int8, order="C")


def find_afterstates(
    tree: Tree,
    boards: Boards,
    nodes: int,
    count: int,
    *,
    pruned: bool = True,
    masks: Mask | None = None,
    at_least_one: bool = True,
    with_actions: bool = True,
) -> Afterstates:
    """`afterstates` for checked boards, in the memory of `tree`.

    Where dealing waits, a search may reach no position to deal from. With `at_least_one`, such a board gets
    the position that its forward moves lead to. Without it, the board gets no rows. Without `with_actions`,
    every row's actions are empty, which saves their memory.
    """
    size = len(boards) * count
    if masks is None:
        masks = _NO_MASKS
    request = boards, masks, nodes, pruned, at_least_one
    scratch = np.empty(1, POSITION), np.empty(nodes + MAX_MOVES, RANKING_ENTRY), np.empty(count, np.int64)
    out = _Output(
        boards=np.empty((size, BOARD_SIZE), np.uint8),
        offsets=np.zeros(len(boards) + 1, np.int64),
        scores=np.empty(size, np.float32),
        won=np.empty(size, np.bool_),
        nodes=np.empty(len(boards), np.int64),
        actions=np.empty(size * _EXPECTED_ACTIONS if with_actions else 0, np.int16),
        lengths=np.empty(size, np.int64),
        starts=np.empty(size, np.int64),
    )
    arguments = compile_rules(tree.rules), tree.scores, tree.buffers(nodes), request, scratch
    action_count = _search_boards(*arguments, out)
    if with_actions and action_count > len(out.actions):
        out = out._replace(actions=np.empty(action_count, np.int16))
        _search_boards(*arguments, out)
    rows = out.offsets[-1]
    return Afterstates(
        out.boards[:rows],
        out.offsets,
        out.scores[:rows],
        out.won[:rows],
        out.nodes,
        out.actions[:action_count].copy(),
        out.lengths[:rows],
        out.starts[:rows],
    )


def concatenate(parts: list[Afterstates]) -> Afterstates:
    """Join the results of several searches, as if their boards had been one batch."""
    counts = np.concatenate([[0], *(np.diff(part.offsets) for part in parts)])
    lengths = np.concatenate([part._lengths for part in parts])
    return Afterstates(
        np.concatenate([part.boards for part in parts]),
        counts.cumsum(),
        np.concatenate([part.scores for part in parts]),
        np.concatenate([part.won for part in parts]),
        np.concatenate([part.nodes for part in parts]),
        np.concatenate([part._actions for part in parts]),
        lengths,
        lengths.cumsum() - lengths,
    )


class _Output(NamedTuple):
    """The buffers that become an `Afterstates`."""

    boards: Boards
    offsets: Indices
    scores: Floats
    won: NDArray[np.bool_]
    nodes: Indices
    actions: NDArray[np.int16]
    lengths: Indices
    starts: Indices


@inline
def _first_forward_move(rules: CompiledRules, position: Position, moves: Moves) -> int:
    """The first legal forward move, or the deal move if there is none."""
    for index in range(list_moves(rules, position, moves)):
        move = int(np.int64(moves[index]))
        if move != DEAL and is_forward(position, move):
            return move
    return DEAL


@inline
def _play_forward_moves(rules: CompiledRules, weights: Scores, nodes: Nodes) -> int:
    """Replace the tree with a line of forward moves from its root, and return the node where it ends."""
    node = 0
    while True:
        position = nodes.positions[node]
        move = _first_forward_move(rules, position, nodes.scratch)
        if move == DEAL:
            score_node(rules, weights, nodes, node, np.uint64(0), NO_NOISE)
            return node
        nodes.positions[node + 1] = position
        nodes.parents[node + 1] = node
        node += 1
        nodes.moves[node] = move
        move_cards(rules, nodes.positions[node], move)


@inline
def _write_line(rules: CompiledRules, nodes: Nodes, node: int, actions: NDArray[np.int16]) -> int:
    """Write the actions to `node` and the deal move from it, if they fit, and return how many they are."""
    depth = 0
    ancestor = node
    while ancestor != 0:
        ancestor = nodes.parents[ancestor]
        depth += 1
    length = depth + 1 if nodes.positions[node].stock_size > 0 else depth
    if length <= len(actions):
        actions[depth:length].fill(rules.action_of_move[DEAL])
        for index in range(depth - 1, -1, -1):
            actions[index] = rules.action_of_move[nodes.moves[node]]
            node = nodes.parents[node]
    return length


@kernel
def _search_boards(
    compiled: Records,
    weights: Scores,
    nodes: Nodes,
    request: tuple[Boards, Mask, int, bool, bool],
    scratch: tuple[Records, Records, Indices],
    out: _Output,
) -> int:
    """Fill `out`, and return the number of actions, which may be more than `out.actions` holds."""
    rules = compiled[0]
    boards, masks, budget, pruned, at_least_one = request
    root, ranking, chosen = scratch
    row = action_count = 0
    for index in range(len(boards)):
        board = boards[index]
        mask = masks[index % len(masks)]  # Without masks, all boards share one of length 0.
        read_board(rules, board, root[0])
        size, winner = best_first_search(
            compiled, weights, nodes, root, mask, budget, False, pruned, NO_NOISE
        )
        if winner != NO_NODE:
            chosen[0] = winner
            kept = 1
        else:
            wanted = len(chosen) if root[0].stock_size > 0 else 1
            kept = choose_best(nodes, ranking[:size], _PER_BUCKET, chosen[:wanted])
        if kept == 0 and at_least_one:
            chosen[0] = _play_forward_moves(rules, weights, nodes)
            kept = 1
        for node in chosen[:kept]:
            copy_bytes(board, 0, out.boards[row], 0, BOARD_SIZE)
            write_position(nodes.positions[node], out.boards[row])
            out.scores[row] = nodes.scores[node]
            out.won[row] = winner != NO_NODE
            out.starts[row] = action_count
            out.lengths[row] = _write_line(rules, nodes, node, out.actions[action_count:])
            action_count += out.lengths[row]
            row += 1
        out.nodes[index] = size
        out.offsets[index + 1] = row
    return action_count
