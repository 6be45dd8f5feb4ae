"""One thread's part of a rollout: it computes the features, samples the moves and steps its games."""

import copy
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from solitaire_env.core.batch import Batch
from solitaire_env.engine.moves import DEAL
from solitaire_env.features.dense import write_features

from .buffer import AdvantageBuffer
from .episode_stats import EpisodeStats, FinishedEpisodes
from .feature_buffer import FeatureBuffer
from .policy import MoveScoringPolicy
from .scorer import Scorer, to_array, to_tensor
from .softmax import Floats, sample_moves

_CRITIC_BATCH = 1024  # More positions at once would not fit the processor's cache.


class Rollout(NamedTuple):
    """What a shard reports after a rollout."""

    finished: list[FinishedEpisodes]
    """The episodes that ended at each step. Their slots count from the shard's first game."""
    last_boards: NDArray[np.uint8]
    last_values: Floats


class Shard:
    """The games of a batch that make up shard number `index` of a `FeatureBuffer`.

    Shards only read the policy and write to separate memory, so threads can run them at the same time.
    """

    def __init__(self, batch: Batch, features: FeatureBuffer, index: int, patience: int) -> None:
        self.games = features.shards[index]
        self._features = features
        self._index = index
        self._batch = copy.deepcopy(batch)
        self._batch._episodes = batch._episodes[self.games]  # This is a view, so the env sees every step.
        self._stats = EpisodeStats(len(self._batch), patience)

    @torch.no_grad()
    def play(
        self, policy: MoveScoringPolicy, uniforms: NDArray[np.float64], buffer: AdvantageBuffer
    ) -> Rollout:
        """Play a rollout, store its features, and write its rewards and values into `buffer`.

        `uniforms` has shape (steps, all games), and holds the random numbers that choose the moves.
        """
        batch = self._batch
        scorer = Scorer(policy.scorer, policy.widths)
        rewards = buffer.rewards[:, self.games]
        outcome = batch.new_buffers()
        finished = []
        truncated = np.zeros(rewards.shape, np.bool_)
        truncated_boards = []
        for time in range(len(uniforms)):
            candidates = batch.candidates()
            features = self._features.empty_features(candidates.offsets)
            write_features(batch.rules, candidates, features.moves, features.positions)
            scores = to_array(scorer(features))
            played = np.empty(len(batch), np.int64)
            probabilities = np.empty_like(scores)
            sample_moves(scores, features.offsets, uniforms[time, self.games], played, probabilities)
            self._features.add(self._index, time, features, probabilities, played)

            batch.step(candidates.actions[played], outcome)
            rewards[time] = outcome.rewards
            episodes = self._stats.add(outcome, dealt=candidates.moves[played] == DEAL)
            finished.append(episodes)
            if len(episodes.slots):
                truncated[time, episodes.slots] = episodes.truncated
                truncated_boards.append(outcome.observations[truncated[time]])
                batch.start(episodes.slots)
                batch.observe(outcome)

        buffer.values[:, self.games] = self._stored_values(policy).reshape(len(batch), -1).T
        boards = np.concatenate([outcome.observations, *truncated_boards])
        values = to_array(policy.predict_values(torch.from_numpy(boards)))
        rewards[truncated] += buffer.gamma * values[len(batch) :]  # Bootstrap truncated episodes.
        return Rollout(finished, outcome.observations, values[: len(batch)])

    def _stored_values(self, policy: MoveScoringPolicy) -> Floats:
        """The critic's value for each of this shard's steps."""
        positions = self._features.positions[self._features.steps_of(self._index)]
        device = policy.device
        parts = [
            positions[start : start + _CRITIC_BATCH] for start in range(0, len(positions), _CRITIC_BATCH)
        ]
        return np.concatenate([to_array(policy.critic(to_tensor(part, device))) for part in parts])
