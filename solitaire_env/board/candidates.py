"""The candidate moves: the only ones that the menu, the built-in agents and the searches consider."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..engine.checks import InputError
from ..engine.compiler import Records, inline, kernel
from ..engine.compiler.intrinsics import lowest_bit
from ..engine.legality import MAX_MOVES, Moves, build_key, empty_columns, list_moves
from ..engine.moves import COLUMNS, DEAL, FOUNDATION, PILES, detail_of, source_of, target_of
from ..engine.position import Position, height
from ..engine.rules import CompiledRules, Rules, action_moves, compile_rules
from .masks import check_masks
from .reading import read_positions


@inline
def is_candidate(rules: CompiledRules, position: Position, move: int) -> bool:
    """Whether a legal move is a candidate. Every move is, except a move that:

    - takes a card back from a foundation, unless it goes onto a card and a top run could then move onto it;
    - moves a whole column into an empty column, which only reorders the columns; or
    - fills an empty column other than the first one.
    """
    source, target = source_of(move), target_of(move)
    if source == FOUNDATION:
        awaited = is_awaited(position, build_key(rules, detail_of(move)), FOUNDATION)
        return bool(awaited and position.runs[target] > 0)
    if move == DEAL or target >= COLUMNS or position.runs[target] > 0:
        return True
    moves_whole_column = source < COLUMNS and detail_of(move) == height(position, source)
    return target == lowest_bit(empty_columns(position)) and not moves_whole_column


@inline
def is_awaited(position: Position, key: int, ignored_pile: int) -> bool:
    """Whether a card with this build key would take the whole top run of a pile other than `ignored_pile`."""
    awaited = False
    for pile in range(PILES):
        awaited |= (position.top_keys[pile] + position.runs[pile] == key) & (pile != ignored_pile)
    return awaited


_NO_ACTION = -1


class Candidates(NamedTuple):
    """The concatenated moves of a batch of positions. Each position has at least one move."""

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


def find_candidates(
    rules: Rules, observations: ArrayLike, masks: ArrayLike | None, also: ArrayLike | None = None
) -> Candidates:
    """The candidates among the moves that `masks` allow on a batch of boards.

    Args:
        masks: One action mask for each board. None allows all legal moves. So do masks that are all ones,
            which is how Stable-Baselines3 marks actions as unmasked.
        also: One action for each board, which is listed if it is allowed, even if it is not a candidate.
    """
    positions = read_positions(rules, observations)
    count = len(positions)
    if masks is None:
        masks = np.ones((count, len(action_moves(rules))), np.int8)
    allowed = check_masks(rules, masks, count)
    required = np.full(count, _NO_ACTION) if also is None else np.array(also, np.int64).reshape(count)
    total = np.count_nonzero(allowed)
    moves = np.empty(total + count + MAX_MOVES, np.int16)
    offsets = np.zeros(count + 1, np.int64)
    compiled = compile_rules(rules)
    legal = _list_candidates(compiled, positions, allowed, required, moves, offsets)
    if total not in (legal, allowed.size):
        raise InputError(
            "a mask offers moves that are not legal on its board; if the env has custom rules, "
            "the policy needs them too: policy_kwargs={'rules': rules}"
        )
    moves = moves[: offsets[-1]]
    return Candidates(positions, moves, compiled["action_of_move"][0][moves].astype(np.int64), offsets)


@inline
def _keep_candidates(
    rules: CompiledRules, position: Position, allowed: Moves, required_action: int, out: Moves
) -> int:
    """Write the candidates among `allowed` into `out`, which may be the same array, and return their number.

    If no move is a candidate, the last allowed move is kept. If no move is allowed, `DEAL` is written.
    """
    if len(allowed) == 0:
        out[0] = DEAL
    kept = 0
    for move in allowed:
        out[kept] = move
        if is_candidate(rules, position, move) or rules.action_of_move[move] == required_action:
            kept += 1
    return max(kept, 1)


@kernel
def _list_candidates(
    compiled: Records,
    positions: Records,
    masks: NDArray[Any],
    required_actions: NDArray[np.int64],
    moves: Moves,
    offsets: NDArray[np.int64],
) -> int:
    """Fill `moves` and `offsets`, and return how many of the moves in the masks are legal."""
    rules = compiled[0]
    legal = 0
    for row in range(len(positions)):
        position = positions[row]
        out = moves[offsets[row] :]
        allowed = 0
        for index in range(list_moves(rules, position, out)):
            out[allowed] = out[index]
            allowed += masks[row, rules.action_of_move[out[index]]] != 0  # A branch would be slower.
        legal += allowed
        kept = _keep_candidates(rules, position, out[:allowed], required_actions[row], out)
        offsets[row + 1] = offsets[row] + kept
    return legal


@kernel
def _choose_best(offsets: NDArray[np.int64], scores: NDArray[np.float32], chosen: NDArray[np.int64]) -> None:
    for row in range(len(chosen)):
        chosen[row] = offsets[row]
        for index in range(offsets[row] + 1, offsets[row + 1]):
            if scores[index] > scores[chosen[row]]:
                chosen[row] = index
