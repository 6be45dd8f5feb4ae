"""Rollout buffers: one for wide masks, and one that holds features and needs no masks."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium.spaces import Discrete
from numpy.typing import ArrayLike, NDArray
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer
from stable_baselines3.common.buffers import RolloutBuffer
from torch import Tensor

from solitaire_env import Rules
from solitaire_env.features.candidates import Candidates
from solitaire_env.features.dense import Widths, columns_of, write_features
from solitaire_env.features.measures import Floats

_USUAL_MOVES = 16  # room for each step's moves at first. What is never written takes no memory


class ByteMaskBuffer(MaskableRolloutBuffer):
    """Keeps masks as bytes, a quarter of the usual size. Pass it as MaskablePPO's `rollout_buffer_class`."""

    def reset(self) -> None:
        assert isinstance(self.action_space, Discrete)
        self.mask_dims = int(self.action_space.n)
        self.action_masks = np.ones((self.buffer_size, self.n_envs, self.mask_dims), np.bool_)
        RolloutBuffer.reset(self)


class Minibatch(NamedTuple):
    """Some steps of a rollout, with their moves end to end."""

    moves: Tensor
    """(moves, features): only their own, since their positions hold the rest."""
    owners: Tensor
    """(moves,): the step that each move belongs to."""
    played: Tensor
    """(steps,): the row of the move that was played."""
    positions: Tensor
    """(steps, features)"""
    old_log_probs: Tensor
    advantages: Tensor
    returns: Tensor


class FeatureBuffer(RolloutBuffer):
    """Keeps each step's features in place of its observation and mask, so that they are computed once."""

    def __init__(self, *args: Any, widths: Widths, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        steps = self.buffer_size * self.n_envs
        self.moves = np.empty((_USUAL_MOVES * steps, len(columns_of(widths).own)), np.float32)
        self.positions = np.empty((self.buffer_size, self.n_envs, widths.positions), np.float32)
        self.offsets = np.zeros(steps + 1, np.int64)
        self.played = np.empty((self.buffer_size, self.n_envs), np.int64)

    def reset(self) -> None:
        self.rewards, self.returns, self.episode_starts, self.values, self.log_probs, self.advantages = (
            np.zeros((6, self.buffer_size, self.n_envs), np.float32)
        )
        self.pos = 0

    def describe(self, rules: Rules, candidates: Candidates) -> tuple[Floats, Floats]:
        """Store and return the features of the next step of each game: the moves', and the positions'."""
        offsets = self.offsets[self.pos * self.n_envs :][: self.n_envs + 1]
        offsets[:] = offsets[0] + candidates.offsets
        start, end = offsets[0], offsets[-1]
        if end > len(self.moves):
            full, self.moves = self.moves, np.empty((2 * end, self.moves.shape[1]), np.float32)
            self.moves[:start] = full[:start]
        write_features(rules, candidates, self.moves[start:end], self.positions[self.pos])
        return self.moves[start:end], self.positions[self.pos]

    def note(self, played: NDArray[np.int64], log_probs: Floats, rewards: ArrayLike, starts: Any) -> None:
        """Complete the steps last described. `played` counts from the first of their moves."""
        self.played[self.pos] = played + self.offsets[self.pos * self.n_envs]
        self.log_probs[self.pos], self.rewards[self.pos] = log_probs, rewards
        self.episode_starts[self.pos] = starts
        self.pos += 1

    def minibatches(self, size: int) -> Iterator[Minibatch]:
        """All the steps, in the order that `RolloutBuffer.get` would draw them."""
        games, times = np.divmod(np.random.permutation(self.played.size), self.buffer_size)
        order, on_device = times * self.n_envs + games, partial(torch.as_tensor, device=self.device)
        moves, positions = on_device(self.moves[: self.offsets[-1]]), on_device(self.positions).flatten(0, 1)
        for start in range(0, len(order), size):
            steps = order[start : start + size]
            counts = self.offsets[steps + 1] - self.offsets[steps]
            owners, shifts = np.arange(len(steps)).repeat(counts), self.offsets[steps + 1] - counts.cumsum()
            yield Minibatch(
                moves.index_select(0, on_device(np.arange(len(owners)) + shifts[owners])),
                on_device(owners),
                on_device(self.played.take(steps) - shifts),
                positions.index_select(0, on_device(steps)),
                *(on_device(array.take(steps)) for array in (self.log_probs, self.advantages, self.returns)),
            )
