"""A faster MaskablePPO for the move-scoring policy, which can use several threads."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial, reduce
from statistics import fmean
from typing import Any, TypeVar

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import explained_variance
from stable_baselines3.common.vec_env import VecEnv

from solitaire_env.core.threads import in_threads, split_range

from .buffer import AdvantageBuffer
from .feature_buffer import FeatureBuffer
from .gradients import Loss
from .policy import MoveScoringPolicy
from .shard import Rollout, Shard
from .softmax import Floats, Integers, standardise
from .vec_env import SolitaireVecEnv

Result = TypeVar("Result")


class MoveScoringPPO(MaskablePPO):
    """Trains a `MoveScoringPolicy` on an unwrapped `SolitaireVecEnv`. `MaskablePPO` loads what it saves.

    It computes each position's features once, and works on lists of moves instead of masks over all actions.
    With the defaults of the arguments below, its losses and gradients equal those of `MaskablePPO`. It
    ignores `clip_range_vf` and `target_kl`, and calls callbacks once for each rollout.

    Args:
        patience: The number of steps without progress after which an episode ends as lost, or 0 for no limit.
        min_probability: The update ignores a move that was not played and had a lower probability than this.
        threads: In a rollout, each thread plays a shard of the games. In the update, half of the threads
            compute the scorer's gradient and half the critic's. Their number changes only the rounding.
            If it is above 1, call `torch.set_num_threads(1)` first.
    """

    policy: MoveScoringPolicy
    rollout_buffer: AdvantageBuffer  # type: ignore[assignment]

    def __init__(
        self, *args: Any, patience: int = 0, min_probability: float = 0.0, threads: int = 1, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        assert isinstance(self.env, SolitaireVecEnv)
        self.rollout_buffer = AdvantageBuffer(
            self.n_steps,
            self.observation_space,
            self.action_space,
            self.device,
            self.gae_lambda,
            self.gamma,
            self.n_envs,
        )
        self._rng = np.random.default_rng(self.seed)
        self._threads = threads
        shards = _split(self.n_envs, threads)
        self._features = FeatureBuffer(shards, self.n_steps, self.policy.widths, min_probability)
        self._shards = [Shard(self.env._batch, self._features, index, patience) for index in range(threads)]

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_rng", "_threads", "_features", "_shards"]

    def collect_rollouts(
        self,
        env: VecEnv,
        callback: BaseCallback,
        rollout_buffer: RolloutBuffer,
        n_rollout_steps: int,
        use_masking: bool = True,
    ) -> bool:
        assert env is self.env
        buffer = self.rollout_buffer
        buffer.reset()
        callback.on_rollout_start()
        uniforms = self._rng.random((self.n_steps, self.n_envs))
        rollouts = self._run([partial(shard.play, self.policy, uniforms, buffer) for shard in self._shards])
        self._record_episodes(rollouts)
        self._last_obs = np.concatenate([rollout.last_boards for rollout in rollouts])
        last_values = np.concatenate([rollout.last_values for rollout in rollouts])
        assert self._last_episode_starts is not None
        buffer.compute_returns_and_advantage(torch.from_numpy(last_values), self._last_episode_starts)
        self.num_timesteps += uniforms.size
        keep_training = callback.on_step()
        callback.on_rollout_end()
        return keep_training

    def train(self) -> None:
        self._update_learning_rate(self.policy.optimizer)
        clip_range = self.clip_range(self._current_progress_remaining)  # type: ignore[operator]
        loss = Loss(self.policy, self._features, clip_range, self.ent_coef, self.vf_coef)
        gradient = self._share_gradients()
        advantages = self.rollout_buffer.advantages.T.ravel()
        returns = self.rollout_buffer.returns.T.ravel()
        size = self.batch_size or len(returns)
        epochs = []
        for _ in range(self.n_epochs):
            order = np.random.permutation(len(returns))  # `RolloutBuffer.get` draws the same order.
            minibatches = [order[start : start + size] for start in range(0, len(order), size)]
            epochs.append(
                [
                    self._step(loss, steps, advantages[steps], returns[steps], gradient)
                    for steps in minibatches
                ]
            )
        self._n_updates += self.n_epochs
        self._log_update(epochs, clip_range)

    def _step(
        self, loss: Loss, steps: Integers, advantages: Floats, returns: Floats, gradient: torch.Tensor
    ) -> dict[str, float]:
        """Take one gradient step on a minibatch, and return its mean losses."""
        if self.normalize_advantage:
            standardise(advantages)
        scorer_parts = _split(len(steps), (self._threads + 1) // 2)
        critic_parts = _split(len(steps), max(self._threads // 2, 1))
        results = self._run(
            [partial(loss.scorer_gradient, steps[part], advantages[part]) for part in scorer_parts]
            + [partial(loss.critic_gradient, steps[part], returns[part]) for part in critic_parts]
        )

        # The parts are summed in a fixed order, so that a seed repeats a run.
        vectors = [result.vector for result in results]
        of_scorer = reduce(torch.add, vectors[: len(scorer_parts)])
        of_critic = reduce(torch.add, vectors[len(scorer_parts) :])
        torch.cat([of_scorer, of_critic], out=gradient)
        norm = float(torch.linalg.vector_norm(gradient)) / len(steps)
        clipping = min(self.max_grad_norm / (norm + 1e-6), 1.0)  # `clip_grad_norm_` uses the same factor.
        gradient.mul_(clipping / len(steps))
        self.policy.optimizer.step()

        means: dict[str, float] = defaultdict(float)
        for result in results:
            for name, total in result.losses.items():
                means[name] += total / len(steps)
        return means

    def _run(self, tasks: Sequence[Callable[[], Result]]) -> list[Result]:
        """Run the tasks on the threads, and return the results in the order of the tasks."""
        if self._threads == 1:
            return [task() for task in tasks]
        results: dict[int, Result] = {}
        torch_threads = torch.get_num_threads()

        def run_range(start: int, end: int) -> None:
            if torch.get_num_threads() != torch_threads:  # Each thread has its own copy of this setting.
                torch.set_num_threads(torch_threads)
            for index in range(start, end):
                results[index] = tasks[index]()

        in_threads(run_range, len(tasks), self._threads)
        return [results[index] for index in range(len(tasks))]

    def _share_gradients(self) -> torch.Tensor:
        """Return one vector of which every parameter's `grad` is a view, so that one operation sets all."""
        parameters = [*self.policy.scorer.parameters(), *self.policy.critic.parameters()]
        sizes = [parameter.numel() for parameter in parameters]
        gradient = torch.empty(sum(sizes), device=self.device)
        for parameter, part in zip(parameters, gradient.split_with_sizes(sizes), strict=True):
            parameter.grad = part.view_as(parameter)
        return gradient

    def _record_episodes(self, rollouts: list[Rollout]) -> None:
        """Mark where episodes start in the rollout buffer, and add the finished ones to SB3's statistics."""
        assert self.ep_info_buffer is not None
        assert self.ep_success_buffer is not None
        for time in range(self.n_steps):
            self.rollout_buffer.episode_starts[time] = self._last_episode_starts
            self._last_episode_starts = np.zeros(self.n_envs, np.bool_)
            for shard, rollout in zip(self._shards, rollouts, strict=True):
                finished = rollout.finished[time]
                slots = shard.games.start + finished.slots
                self._last_episode_starts[slots] = True
                self.ep_success_buffer.extend(finished.wins.tolist())
                for total, length, slot in zip(finished.returns, finished.lengths, slots, strict=True):
                    self.ep_info_buffer.append({"r": float(total), "l": int(length), "slot": int(slot)})

    def _log_update(self, epochs: list[list[dict[str, float]]], clip_range: float) -> None:
        """Log what SB3 logs: means over all epochs, but the last epoch's `approx_kl` and the last `loss`."""
        buffer = self.rollout_buffer
        last = epochs[-1][-1]
        metrics = {name: fmean(losses[name] for epoch in epochs for losses in epoch) for name in last}
        metrics["approx_kl"] = fmean(losses["approx_kl"] for losses in epochs[-1])
        metrics["loss"] = (
            last["policy_gradient_loss"]
            + self.ent_coef * last["entropy_loss"]
            + self.vf_coef * last["value_loss"]
        )
        metrics["explained_variance"] = explained_variance(buffer.values.ravel(), buffer.returns.ravel())
        metrics["clip_range"] = clip_range
        for name, value in metrics.items():
            self.logger.record(f"train/{name}", value)
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")


def _split(size: int, parts: int) -> list[slice]:
    """Divide the indices below `size` into ranges of nearly equal length."""
    return [slice(*bounds) for bounds in split_range(size, parts)]
