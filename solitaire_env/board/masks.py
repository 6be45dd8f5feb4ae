"""Action masks: checking them, sampling from them, and choosing the candidate moves among their actions.

The menu, the built-in agents and the searches consider only the candidates.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..engine.checks import InputError, to_numpy
from ..engine.compiler import Records, inline, kernel
from ..engine.compiler.intrinsics import BLOCK, count_bits, equal_bits, lowest_bit, unsigned
from ..engine.legality import MAX_MOVES, Moves, build_key, empty_columns, list_moves
from ..engine.moves import COLUMNS, DEAL, FOUNDATION, PILES, detail_of, source_of, target_of
from ..engine.position import Position, height
from ..engine.rules import CompiledRules, Rules, action_moves, compile_rules
from .reading import read_positions


def as_masks(masks: ArrayLike) -> NDArray[np.int8]:
    """Convert masks of any numeric type to contiguous bytes."""
    given = to_numpy(masks)
    if given.dtype.kind not in "biuf":
        raise InputError(f"a mask holds booleans or numbers, not {given.dtype}")
    return np.ascontiguousarray(given if given.itemsize == 1 else given != 0).view(np.int8)


def check_masks(rules: Rules, masks: ArrayLike, count: int) -> NDArray[np.int8]:
    """Return `as_masks` with one row for each of `count` boards, or raise."""
    allowed = as_masks(masks)
    shape = (count, len(action_moves(rules)))
    if allowed.shape[-1] != shape[1] or allowed.size != count * shape[1]:
        raise InputError(f"expected masks of shape {shape}, one for each board, not {allowed.shape}")
    return allowed.reshape(shape)


@inline
def _block_bits(mask: NDArray[np.int8], start: int) -> int:
    """The allowed actions as a set with bit n for `start` + n. Masks are sparse, so it scans 64 at once."""
    if len(mask) >= BLOCK:
        first = min(start, len(mask) - BLOCK)  # The last block overlaps the previous one.
        return int(np.int64(unsigned(~equal_bits(mask, first, 0)) >> unsigned(start - first)))
    bits = 0
    for action in range(len(mask)):
        bits |= (mask[action] != 0) << action
    return bits


def pick_actions(masks: NDArray[np.int8], draws: NDArray[np.float64], chosen: NDArray[np.int64]) -> None:
    """For each mask, write into `chosen` the allowed action that its uniform draw from [0, 1) selects."""
    if masks.ndim != 2 or not len(masks) == len(draws) == len(chosen):
        raise InputError(f"expected masks of shape ({len(chosen)}, actions), one a game, not {masks.shape}")
    _pick_actions(masks, draws, chosen)


@kernel
def _pick_actions(masks: NDArray[np.int8], draws: NDArray[np.float64], chosen: NDArray[np.int64]) -> None:
    for row in range(len(masks)):
        mask = masks[row]
        total = 0
        for start in range(0, len(mask), BLOCK):
            total += count_bits(_block_bits(mask, start))
        skip = int(draws[row] * total)
        start = 0
        bits = _block_bits(mask, 0)
        while total and count_bits(bits) <= skip:
            skip -= count_bits(bits)
            start += BLOCK
            bits = _block_bits(mask, start)
        for _ in range(skip):
            bits &= bits - 1  # This clears the lowest set bit.
        chosen[row] = start + lowest_bit(bits) if total else 0


def sample_actions(masks: ArrayLike, rng: np.random.Generator) -> NDArray[np.int64]:
    """Sample one allowed action for each mask, uniformly at random.

    `masks` has shape (..., actions), and the result (...). It is 0 where a mask allows nothing.
    """
    shape = np.shape(masks)
    if not shape or shape[-1] == 0:
        raise InputError(f"expected masks of shape (..., actions), not {shape}")
    if not isinstance(rng, np.random.Generator):
        raise InputError(f"rng must be a generator, such as np.random.default_rng(0), not {rng!r}")
    rows = as_masks(masks).reshape(-1, shape[-1])
    chosen = np.empty(len(rows), np.int64)
    pick_actions(rows, rng.random(len(rows)), chosen)
    return chosen.reshape(shape[:-1])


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
