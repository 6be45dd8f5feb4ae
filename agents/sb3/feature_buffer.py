"""The features of a rollout, stored so that the update does not compute them again."""

from math import log
from typing import NamedTuple

import numpy as np

from solitaire_env.engine.compiler import inline, kernel
from solitaire_env.features.dense import Widths, columns_of

from .softmax import Choices, Floats, Integers

_USUAL_MOVES = 16  # The initial capacity for each step. Rows that are never written take no memory.


class Features(NamedTuple):
    """The features of some positions and of their moves."""

    positions: Floats
    """Shape (positions, features)."""
    moves: Floats
    """Shape (moves, features), without the features that all the moves of a position share."""
    offsets: Integers
    """Position n has the moves from `offsets[n]` up to `offsets[n + 1]`."""


class _Steps(NamedTuple):
    """Arrays with one entry for each step of the rollout."""

    positions: Floats
    first_rows: Integers
    """Where the step's moves begin in the array of moves of its shard."""
    row_counts: Integers
    played: Integers
    log_probs: Floats


class FeatureBuffer:
    """Stores the features and the played move of each step of a rollout.

    The step at `time` of a game has the index `game * rollout_steps + time`, as in SB3's buffers. Each shard,
    a range of the games, has its own array of moves, so different threads can add to different shards.

    A move is stored only if it was played or had a probability of at least `min_probability`. The stored
    log-probability is relative to the stored moves. If that leaves one move, the step has no policy gradient,
    so none of its moves is stored.
    """

    def __init__(
        self, shards: list[slice], rollout_steps: int, widths: Widths, min_probability: float
    ) -> None:
        size = shards[-1].stop * rollout_steps
        self.shards = shards
        self.positions = np.empty((size, widths.positions), np.float32)
        self._rollout_steps = rollout_steps
        self._min_probability = float(min_probability)
        self._steps = _Steps(
            self.positions,
            first_rows=np.zeros(size, np.int64),
            row_counts=np.zeros(size, np.int64),
            played=np.zeros(size, np.int64),
            log_probs=np.zeros(size, np.float32),
        )
        self._move_width = len(columns_of(widths).own)
        capacity = _USUAL_MOVES * size // len(shards)
        self._moves = [np.empty((capacity, self._move_width), np.float32) for _ in shards]
        self._used_rows = [0] * len(shards)

    def empty_features(self, offsets: Integers) -> Features:
        """Uninitialised features for the positions and moves that `offsets` describes."""
        positions = np.empty((len(offsets) - 1, self.positions.shape[1]), np.float32)
        return Features(positions, np.empty((offsets[-1], self._move_width), np.float32), offsets)

    def steps_of(self, shard: int) -> slice:
        games = self.shards[shard]
        return slice(games.start * self._rollout_steps, games.stop * self._rollout_steps)

    def add(self, shard: int, time: int, new: Features, probabilities: Floats, played: Integers) -> None:
        """Store one step of each game of a shard. Time 0 replaces the shard's previous rollout.

        `probabilities` and `played` refer to the rows of `new.moves`.
        """
        used = self._used_rows[shard] if time > 0 else 0
        needed = used + len(new.moves)
        if needed > len(self._moves[shard]):
            larger = np.empty((2 * needed, self._move_width), np.float32)
            larger[:used] = self._moves[shard][:used]
            self._moves[shard] = larger
        own = self.steps_of(shard)
        steps = np.arange(own.start + time, own.stop, self._rollout_steps)
        self._used_rows[shard] = _store(
            new, probabilities, played, self._min_probability, steps, self._steps, self._moves[shard], used
        )

    def select(self, steps: Integers) -> tuple[Features, Choices]:
        """A copy of the steps with these indices."""
        offsets = np.zeros(len(steps) + 1, np.int64)
        self._steps.row_counts[steps].cumsum(out=offsets[1:])
        selected = self.empty_features(offsets)
        for shard, moves in enumerate(self._moves):
            own = self.steps_of(shard)
            _gather(self._steps, moves, own.start, own.stop, steps, selected)
        return selected, Choices(self._steps.played[steps], self._steps.log_probs[steps])


@inline
def _copy_row(source: Floats, target: Floats) -> None:
    for index in range(len(source)):
        target[index] = source[index]


@kernel
def _store(
    new: Features,
    probabilities: Floats,
    played: Integers,
    min_probability: float,
    steps: Integers,
    stored: _Steps,
    moves: Floats,
    used_rows: int,
) -> int:
    """Store the positions of `new` as `steps`, and return the number of rows of `moves` now in use."""
    for game, step in enumerate(steps):
        _copy_row(new.positions[game], stored.positions[step])
        count = 0
        total = 0.0
        for move in range(new.offsets[game], new.offsets[game + 1]):
            if move == played[game]:
                stored.played[step] = count
            elif probabilities[move] < min_probability:
                continue
            _copy_row(new.moves[move], moves[used_rows + count])
            count += 1
            total += probabilities[move]
        stored.log_probs[step] = log(probabilities[played[game]] / total)
        stored.first_rows[step] = used_rows
        stored.row_counts[step] = count if count > 1 else 0
        used_rows += stored.row_counts[step]
    return used_rows


@kernel
def _gather(stored: _Steps, moves: Floats, start: int, end: int, steps: Integers, selected: Features) -> None:
    """Copy those of `steps` that belong to one shard, whose indices run from `start` up to `end`."""
    for index, step in enumerate(steps):
        if start <= step < end:
            _copy_row(stored.positions[step], selected.positions[index])
            for row in range(stored.row_counts[step]):
                _copy_row(moves[stored.first_rows[step] + row], selected.moves[selected.offsets[index] + row])
