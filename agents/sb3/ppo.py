"""MaskablePPO made fast for the move-scoring policy. Its losses and gradients are the stock ones."""

from math import exp, log
from statistics import fmean
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sb3_contrib import MaskablePPO
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import explained_variance
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor, nn

from solitaire_env.engine.compiler import kernel
from solitaire_env.engine.moves import DEAL
from solitaire_env.features.candidates import Candidates
from solitaire_env.features.dense import columns_of
from solitaire_env.features.measures import Floats

from .buffer import FeatureBuffer, Minibatch
from .policy import MoveScoringPolicy
from .tally import Endings, Tally
from .vec_env import SolitaireVecEnv

_LOSSES = ("policy_gradient_loss", "entropy_loss", "value_loss", "approx_kl", "clip_fraction")
_AT_ONCE = 1024  # positions for the critic: more would outgrow the processor's cache


class MoveScoringPPO(MaskablePPO):
    """Trains a `MoveScoringPolicy` on a bare `SolitaireVecEnv`. What it saves, `MaskablePPO` loads.

    It computes each position's features once, and works on lists of moves in place of rows of all actions.
    It takes neither `clip_range_vf` nor `target_kl`, and calls callbacks once a rollout.

    Args:
        patience: Steps without progress after which a game is given up as lost, or 0 for never.
    """

    policy: MoveScoringPolicy
    rollout_buffer: FeatureBuffer  # type: ignore[assignment]

    def __init__(self, *args: Any, patience: int = 0, **kwargs: Any) -> None:
        self._patience = patience
        super().__init__(*args, **kwargs)

    def _setup_model(self) -> None:
        super()._setup_model()
        self.rollout_buffer = FeatureBuffer(
            self.n_steps,
            self.observation_space,
            self.action_space,
            self.device,
            self.gae_lambda,
            self.gamma,
            self.n_envs,
            widths=self.policy.widths,
        )
        self._rng = np.random.default_rng(self.seed)
        self._tally = Tally(self.n_envs, self._patience)

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_patience", "_rng", "_tally"]

    @torch.no_grad()
    def collect_rollouts(
        self,
        env: VecEnv,
        callback: BaseCallback,
        rollout_buffer: RolloutBuffer,
        n_rollout_steps: int,
        use_masking: bool = True,
    ) -> bool:
        assert isinstance(env, SolitaireVecEnv)
        batch = env._batch
        buffer = self.rollout_buffer
        seen, cut_short = batch.new_buffers(masks=False), []
        buffer.reset()
        callback.on_rollout_start()
        for step in range(n_rollout_steps):
            found = batch.candidates()
            owners = np.arange(self.n_envs).repeat(np.diff(found.offsets))
            inputs = (
                torch.as_tensor(array, device=self.device)
                for array in (*buffer.describe(batch.rules, found), owners)
            )
            played, log_probs = _sample(found, self._score(*inputs).cpu().numpy(), self._rng)
            batch.step(found.actions[played], seen)
            buffer.note(played, log_probs, seen.rewards, self._last_episode_starts)
            endings = self._tally.add(seen, dealt=found.moves[played] == DEAL)
            self._note_endings(endings)
            if len(slots := endings.slots[endings.cut_short]):
                cut_short.append((step * self.n_envs + slots, seen.observations[slots]))
            batch.start(endings.slots)
            batch.observe(seen, endings.slots)
        self._last_obs = seen.observations
        self.num_timesteps += buffer.played.size
        self._estimate_advantages(cut_short)
        going_on = callback.on_step()
        callback.on_rollout_end()
        return going_on

    def _note_endings(self, endings: Endings) -> None:
        assert self.ep_info_buffer is not None
        assert self.ep_success_buffer is not None
        games = zip(endings.returns.tolist(), endings.lengths.tolist(), endings.slots.tolist(), strict=True)
        self.ep_info_buffer.extend({"r": total, "l": length, "slot": slot} for total, length, slot in games)
        self.ep_success_buffer.extend(endings.wins.tolist())
        self._last_episode_starts = np.zeros(self.n_envs, np.bool_)
        self._last_episode_starts[endings.slots] = True

    def _estimate_advantages(self, cut_short: list[tuple[NDArray[Any], NDArray[Any]]]) -> None:
        """Run the critic over the rollout. A game that was cut short is paid its last board's value."""
        buffer, policy = self.rollout_buffer, self.policy
        positions, values = buffer.positions.reshape(buffer.values.size, -1), buffer.values.reshape(-1)
        for start in range(0, len(values), _AT_ONCE):
            some = torch.as_tensor(positions[start : start + _AT_ONCE], device=self.device)
            values[start : start + _AT_ONCE] = policy.critic(some).cpu().numpy()[:, 0]
        if cut_short:
            steps, boards = map(np.concatenate, zip(*cut_short, strict=True))
            last_values = policy.predict_values(torch.as_tensor(boards))[:, 0].cpu().numpy()
            buffer.rewards.reshape(-1)[steps] += self.gamma * last_values
        assert self._last_episode_starts is not None
        buffer.compute_returns_and_advantage(
            policy.predict_values(torch.as_tensor(self._last_obs)), self._last_episode_starts
        )

    def _score(self, moves: Tensor, positions: Tensor, owners: Tensor) -> Tensor:
        """The policy's scorer. Its first layer takes what a position's moves share once, not for each."""
        first, *rest = self.policy.scorer
        assert isinstance(first, nn.Linear)
        own, shared, in_position = (
            torch.as_tensor(columns, device=self.device) for columns in columns_of(self.policy.widths)
        )
        weights = first.weight.T
        common = first.bias.addmm(positions.index_select(1, in_position), weights.index_select(0, shared))
        outputs = common.index_select(0, owners).addmm_(moves, weights.index_select(0, own))
        for layer in rest:
            outputs = layer(outputs)
        return outputs.view(-1)

    def train(self) -> None:
        policy, buffer, records = self.policy, self.rollout_buffer, []
        self._update_learning_rate(policy.optimizer)
        clip_range = self.clip_range(self._current_progress_remaining)  # type: ignore[operator]
        parameters = list(policy.parameters())
        for _ in range(self.n_epochs):
            for minibatch in buffer.minibatches(self.batch_size or buffer.played.size):
                loss, record = self._loss(minibatch, clip_range)
                records.append(record)
                policy.optimizer.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(parameters, self.max_grad_norm)
                policy.optimizer.step()
            self._n_updates += 1
        by_epoch = torch.stack(records).reshape(self.n_epochs, -1, len(_LOSSES)).mean(dim=1)
        for name, means in zip(_LOSSES, by_epoch.T.tolist(), strict=True):
            # SB3 logs the last epoch's approx_kl, and the mean over all epochs of the others.
            self.logger.record(f"train/{name}", means[-1] if name == "approx_kl" else fmean(means))
        self.logger.record("train/loss", loss.item())
        self.logger.record(
            "train/explained_variance", explained_variance(buffer.values.ravel(), buffer.returns.ravel())
        )
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        self.logger.record("train/clip_range", clip_range)

    def _loss(self, minibatch: Minibatch, clip_range: float) -> tuple[Tensor, Tensor]:
        """PPO's loss, and the `_LOSSES` to log."""
        moves, owners, played, positions, old_log_probs, advantages, returns = minibatch
        log_probs = _log_softmax(self._score(moves, positions, owners), owners, len(played))
        if self.normalize_advantage:
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        log_ratios = log_probs.index_select(0, played) - old_log_probs
        ratios = log_ratios.exp()
        clipped = ratios.clamp(1 - clip_range, 1 + clip_range)
        policy_loss = -torch.min(advantages * ratios, advantages * clipped).mean()
        entropy_loss = log_probs.exp().dot(log_probs) / len(played)
        value_loss = nn.functional.mse_loss(self.policy.critic(positions).view(-1), returns)
        loss = policy_loss + self.ent_coef * entropy_loss + self.vf_coef * value_loss
        with torch.no_grad():
            divergence, clip_fraction = (ratios - 1 - log_ratios).mean(), (clipped != ratios).float().mean()
            return loss, torch.stack([policy_loss, entropy_loss, value_loss, divergence, clip_fraction])


def _sample(found: Candidates, scores: Floats, rng: np.random.Generator) -> tuple[NDArray[np.int64], Floats]:
    """Draw a row of `scores` for each position from their softmax, and give its log-probability."""
    played, log_probs = np.empty(len(found.positions), np.int64), np.empty(len(found.positions), np.float32)
    _draw(found.offsets, scores, rng.random(len(played)), played, log_probs)
    return played, log_probs


@kernel
def _draw(
    offsets: NDArray[np.int64],
    scores: Floats,
    draws: NDArray[np.float64],
    played: NDArray[np.int64],
    log_probs: Floats,
) -> None:
    for row in range(len(played)):
        first, end, highest, total = offsets[row], offsets[row + 1], np.float32(-np.inf), 0.0
        for move in range(first, end):
            highest = max(highest, scores[move])
        for move in range(first, end):
            total += exp(scores[move] - highest)
        move, left = first, draws[row] * total - exp(scores[first] - highest)
        while left >= 0 and move + 1 < end:
            move += 1
            left -= exp(scores[move] - highest)
        played[row], log_probs[row] = move, scores[move] - highest - log(total)


def _log_softmax(scores: Tensor, owners: Tensor, count: int) -> Tensor:
    """A softmax over the scores of each of `count` owners."""
    zeros = scores.new_zeros(count)
    highest = zeros.scatter_reduce(0, owners, scores.detach(), "amax", include_self=False)
    shifted = scores - highest.index_select(0, owners)
    return shifted - zeros.scatter_add(0, owners, shifted.exp()).log().gather(0, owners)
