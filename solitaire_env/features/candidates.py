"""From observations and masks to the moves worth scoring, each with the position that it leads to."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..engine.checks import InputError
from ..engine.compiled_rules import CompiledRules, action_moves, compile_rules
from ..engine.compiler import Records, inline, kernel
from ..engine.legality import MAX_MOVES, Moves, list_moves
from ..engine.moves import DEAL
from ..engine.play import move_cards
from ..engine.position import POSITION, Position
from ..engine.rules import Rules, describe_rules
from .board import Bytes, check_boards, could_arise, game_from_board, read_board
from .choices import is_distinct, is_idle_take_back
from .masks import as_masks


class Candidates(NamedTuple):
    """The moves of a batch of positions, end to end. Each position has at least one."""

    positions: Records
    moves: Moves
    actions: NDArray[np.int64]
    offsets: NDArray[np.int64]
    """Position n has the moves from `offsets[n]` up to `offsets[n + 1]`."""

    def best(self, scores: NDArray[np.float32]) -> NDArray[np.int64]:
        """For each position, the first action with the highest score."""
        chosen = np.empty(len(self.positions), np.int64)
        _choose_best(self.offsets, scores, chosen)
        return self.actions[chosen]


def read_positions(rules: Rules, observations: ArrayLike) -> Records:
    """The positions of `"board"` observations, in one dimension. Raises unless `rules` allow each of them."""
    boards = check_boards(observations)
    boards = boards.reshape(-1, boards.shape[-1])
    positions = np.empty(len(boards), POSITION)
    row = _read_boards(compile_rules(rules), boards, positions)
    if row >= 0:
        problem = f"board {row} is not a position of {describe_rules(rules)}; give the rules of its env"
        try:
            game_from_board(boards[row], rules)  # This slower check names the cause.
        except InputError as cause:
            problem += f" ({cause})"
        raise InputError(problem)
    return positions


def find_candidates(
    rules: Rules, observations: ArrayLike, masks: ArrayLike | None, also: ArrayLike | None = None
) -> Candidates:
    """The moves that `masks` offer and a player would consider, and each position's action in `also`.

    Without masks, all legal moves count. So they do under masks of all ones, SB3's word for none.
    """
    compiled, positions = compile_rules(rules), read_positions(rules, observations)
    shape = (len(positions), len(action_moves(rules)))
    offered = np.ones(shape, np.int8) if masks is None else as_masks(masks)
    if offered.size != shape[0] * shape[1]:
        raise InputError(f"expected masks of shape {shape}, one for each board, not {offered.shape}")
    offered = offered.reshape(shape)
    wanted = np.full(len(positions), -1) if also is None else np.array(also, np.int64).reshape(len(positions))
    total = np.count_nonzero(offered)
    moves = np.empty(total + len(positions) + MAX_MOVES, np.int16)
    offsets = np.zeros(len(positions) + 1, np.int64)
    legal = _list_candidates(compiled, positions, offered, wanted, moves, offsets)
    if total not in (legal, offered.size):
        raise InputError(
            "a mask offers moves that are not legal on its board; if the env has custom rules, "
            "the policy needs them too: policy_kwargs={'rules': rules}"
        )
    return _candidates(compiled, positions, moves, offsets)


def candidates_among(
    rules: Rules, positions: Records, allowed: Moves, counts: NDArray[np.int16]
) -> Candidates:
    """The moves that a player would consider, of the first `counts` in each row of `allowed`."""
    moves, offsets = np.empty(counts.sum() + len(positions), np.int16), np.zeros(len(positions) + 1, np.int64)
    _copy_candidates(compile_rules(rules), positions, allowed, counts, moves, offsets)
    return _candidates(compile_rules(rules), positions, moves, offsets)


def _candidates(
    compiled: Records, positions: Records, moves: Moves, offsets: NDArray[np.int64]
) -> Candidates:
    moves = moves[: offsets[-1]]
    return Candidates(positions, moves, compiled["action_of_move"][0][moves].astype(np.int64), offsets)


@inline
def afterstate(rules: CompiledRules, position: Position, move: int, scratch: Records) -> Position:
    """The position after `move`, in `scratch`. The cards of a deal are unknown, so it changes nothing."""
    scratch[0] = position
    after: Position = scratch[0]
    if move != DEAL:
        move_cards(rules, after, move)
    return after


@kernel
def _read_boards(compiled: Records, boards: Bytes, positions: Records) -> int:
    """Fill `positions`, and return the first row that could not arise under the rules, or −1."""
    for row in range(len(boards)):
        read_board(compiled[0], boards[row], positions[row])
        if not could_arise(compiled[0], positions[row]):
            return row
    return -1


@inline
def _keep_worthwhile(
    rules: CompiledRules, position: Position, offered: Moves, wanted: int, out: Moves
) -> int:
    """Write the moves to consider, or failing any the last one offered, and return how many they are."""
    kept = 0
    if not len(offered):
        out[0] = DEAL
    for move in offered:
        out[kept] = move
        worthwhile = is_distinct(position, move) and not is_idle_take_back(rules, position, move)
        kept += worthwhile or rules.action_of_move[move] == wanted
    return max(kept, 1)


@kernel
def _copy_candidates(
    compiled: Records,
    positions: Records,
    allowed: Moves,
    counts: NDArray[np.int16],
    moves: Moves,
    offsets: NDArray[np.int64],
) -> None:
    for row in range(len(positions)):
        offered, mine = allowed[row, : counts[row]], moves[offsets[row] :]
        offsets[row + 1] = offsets[row] + _keep_worthwhile(compiled[0], positions[row], offered, -1, mine)


@kernel
def _list_candidates(
    compiled: Records,
    positions: Records,
    masks: NDArray[Any],
    wanted: NDArray[np.int64],
    moves: Moves,
    offsets: NDArray[np.int64],
) -> int:
    """Fill `moves` and `offsets`, and return how many of the masks' moves were legal."""
    rules, legal = compiled[0], 0
    for row in range(len(positions)):
        position, mine = positions[row], moves[offsets[row] :]
        offered = 0
        for index in range(list_moves(rules, position, mine)):
            mine[offered] = mine[index]
            offered += masks[row, rules.action_of_move[mine[index]]] != 0
        legal += offered
        offsets[row + 1] = offsets[row] + _keep_worthwhile(rules, position, mine[:offered], wanted[row], mine)
    return legal


@kernel
def _choose_best(offsets: NDArray[np.int64], scores: NDArray[np.float32], chosen: NDArray[np.int64]) -> None:
    for row in range(len(chosen)):
        chosen[row] = offsets[row]
        for index in range(offsets[row] + 1, offsets[row + 1]):
            if scores[index] > scores[chosen[row]]:
                chosen[row] = index
