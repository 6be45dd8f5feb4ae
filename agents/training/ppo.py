"""PPO for the move-scoring network, on the CPU or the GPU. An iteration is one rollout and its update.

All tensors are allocated once and stay on the device, and neither `_play` nor `_update` reads a value on the
CPU. On a GPU, each of the two is therefore one CUDA graph.
"""

from pathlib import Path

import torch
from torch import Tensor

from solitaire_env import EnvOptions, Rules, SolitaireVectorEnv, split_features
from solitaire_env.features.dense import OWN_MOVE_NAMES, POSITION_NAMES

from ..networks.move_scoring import MoveScoringNetwork
from ..storage.config import Ppo, scheduled
from ..storage.weights import Architecture
from .devices import check_memory, fast_precision, graphed
from .learner import EpisodeCounter, Iteration, Learner
from .muon import Muon
from .stock import save_model, stock_model

_BOOST = 4  # An untrained network learns much faster with this multiple of the learning rate.
_GAMES_FOR_A_THREAD = 512  # With fewer games, a thread costs more time than it saves.
_VALUE_WEIGHT = 0.5
_MAX_GRADIENT_NORM = 0.5
_LOSSES = ("policy_gradient_loss", "value_loss", "entropy_loss", "approx_kl", "clip_fraction", "loss")
"""The means that an update logs, under SB3's names."""


class PpoLearner(Learner):
    def __init__(self, rules: Rules, config: Ppo, seed: int, device: torch.device, threads: int) -> None:
        self.network = "move-scoring"
        self.rules = rules
        self.options = EnvOptions(reward=config.reward)
        self._config = config
        self._device = device
        self._steps = 0
        self._precision = precision = fast_precision(device)
        check_memory(device, _memory_needs(config, precision.itemsize))

        self._envs = SolitaireVectorEnv(
            config.games,
            rules,
            observation="features",
            menu_size=config.menu_size,
            reward=config.reward,
            max_episode_steps=config.max_episode_steps,
            patience=config.patience or None,
            device=device,
            num_threads=min(threads, max(config.games // _GAMES_FOR_A_THREAD, 1)),
            copy=False,
        )
        observations, info = self._envs.reset(seed=seed)

        self._generator = torch.Generator(device).manual_seed(seed)
        architecture = Architecture(config.features, config.policy_layers, config.value_layers)
        network = MoveScoringNetwork(
            architecture, torch.Generator().manual_seed(seed), fixed_shapes=device.type == "cuda"
        )
        self.module = self._network = network.to(device)
        # The schedules are tensors, so that a graph sees their changes.
        self._learning_rate = torch.zeros((), device=device)
        self._entropy_weight = torch.zeros((), device=device)
        self.optimisers = self._make_optimisers()

        # The rollout. Row t is the position before step t. The last row becomes the next rollout's first.
        def zeros(*shape: int, dtype: torch.dtype = torch.float32, extra_rows: int = 0) -> Tensor:
            rows = config.rollout_steps + extra_rows
            return torch.zeros((rows, config.games, *shape), dtype=dtype, device=device)

        self._moves = zeros(config.menu_size, len(OWN_MOVE_NAMES), dtype=precision, extra_rows=1)
        self._positions = zeros(len(POSITION_NAMES), dtype=precision, extra_rows=1)
        self._masks = zeros(config.menu_size, dtype=torch.bool, extra_rows=1)
        self._is_over = zeros(dtype=torch.bool, extra_rows=1)  # The next step only resets such a game.
        self._values = zeros(extra_rows=1)
        self._noise = zeros(config.menu_size)
        self._actions = zeros(dtype=torch.int64)
        self._log_probs, self._rewards, self._advantages = zeros(), zeros(), zeros()
        self._terminated, self._won = zeros(dtype=torch.bool), zeros(dtype=torch.bool)
        self._move_rows = torch.arange(self._masks.numel(), device=device).view_as(self._masks)
        self._store(-1, observations, info["action_mask"])
        self._episodes = EpisodeCounter(config.games)

        size = min(config.batch_size, config.games * config.rollout_steps)
        self._minibatch = torch.zeros(size, dtype=torch.int64, device=device)
        self._loss_sums = torch.zeros(len(_LOSSES), device=device)
        self._play_rollout = graphed(self._play, device)
        self._update_weights = graphed(self._update, device)

    def learn(self, steps: int, progress: float) -> Iteration:
        config = self._config
        learning_rate = scheduled(config.learning_rate, progress)
        if steps < config.boost_steps:
            learning_rate *= scheduled((_BOOST, 1), steps / config.boost_steps)
        self._learning_rate.fill_(learning_rate)
        self._entropy_weight.fill_(scheduled(config.entropy, progress))
        self._noise.exponential_(generator=self._generator)
        self._play_rollout()

        size = config.games * config.rollout_steps
        minibatches = -(-size // len(self._minibatch))
        self._loss_sums.zero_()
        for _ in range(config.epochs):
            order = torch.randperm(size, generator=self._generator, device=self._device)
            # All minibatches have the same size, so the last may repeat some steps of the first.
            for minibatch in order.repeat(2).split(len(self._minibatch))[:minibatches]:
                self._minibatch.copy_(minibatch)
                self._update_weights()

        self._steps = steps + size
        losses = (self._loss_sums / (config.epochs * minibatches)).tolist()
        values, advantages = self._values[:-1], self._advantages
        metrics = dict(zip(_LOSSES, losses, strict=True)) | {
            "explained_variance": float(1 - advantages.var() / (advantages + values).var()),
            "learning_rate": learning_rate,
        }
        played = (~self._is_over[:-1], self._rewards, self._is_over[1:], self._won)
        return Iteration(
            size,
            {f"train/{name}": value for name, value in metrics.items()},
            self._episodes.add(*(tensor.numpy(force=True) for tensor in played)),
        )

    @torch.no_grad()
    def _play(self) -> None:
        """Play a rollout, and estimate the advantage of each step."""
        config = self._config
        for stored in (self._moves, self._positions, self._masks, self._is_over):
            stored[0] = stored[-1]
        for t in range(config.rollout_steps):
            log_probs, self._values[t] = self._forward(self._move_rows[t], self._masks[t], self._positions[t])
            # The highest log-probability plus Gumbel noise is a sample of the policy.
            self._actions[t] = (log_probs - self._noise[t].clamp(min=1e-20).log()).argmax(dim=1)
            self._log_probs[t] = log_probs.gather(1, self._actions[t, :, None])[:, 0]
            observations, self._rewards[t], terminated, truncated, info = self._envs.step(self._actions[t])
            self._store(t + 1, observations, info["action_mask"])
            self._terminated[t], self._won[t] = terminated, info["is_success"]
            self._is_over[t + 1] = terminated | truncated
        with self._autocast():
            self._values[-1] = self._network.values(self._positions[-1])

        # Generalised advantage estimation. A truncated game is bootstrapped from its last position.
        advantage = torch.zeros_like(self._values[0])
        for t in reversed(range(config.rollout_steps)):
            future = ~self._terminated[t] * self._values[t + 1]
            future += ~self._is_over[t + 1] * config.gae_lambda * advantage
            advantage = ~self._is_over[t] * (self._rewards[t] + config.gamma * future - self._values[t])
            self._advantages[t] = advantage

    def _update(self) -> None:
        """Take one gradient step on the minibatch."""

        def select(stored: Tensor) -> Tensor:
            return stored.flatten(0, 1).index_select(0, self._minibatch)

        is_played = ~select(self._is_over)
        weights = is_played / is_played.sum().clamp(min=1)  # A weighted sum is the mean of the real steps.
        advantages = select(self._advantages)
        returns = advantages + select(self._values)
        advantages = advantages - weights @ advantages
        advantages = advantages / ((weights @ advantages**2).sqrt() + 1e-8)

        log_probs, values = self._forward(
            select(self._move_rows), select(self._masks), select(self._positions)
        )
        log_ratio = log_probs.gather(1, select(self._actions)[:, None])[:, 0] - select(self._log_probs)
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1 - self._config.clip_range, 1 + self._config.clip_range)
        policy_loss = -torch.min(ratio * advantages, clipped * advantages)
        value_loss = (values - returns) ** 2
        entropy_loss = (log_probs.exp() * log_probs).sum(dim=1)
        loss = policy_loss + _VALUE_WEIGHT * value_loss + self._entropy_weight * entropy_loss

        self._network.zero_grad()
        (weights @ loss).backward()
        torch.nn.utils.clip_grad_norm_(self._network.parameters(), _MAX_GRADIENT_NORM)
        for optimiser in self.optimisers:
            optimiser.step()
        with torch.no_grad():
            logged = [policy_loss, value_loss, entropy_loss, ratio - 1 - log_ratio, ratio != clipped, loss]
            self._loss_sums += torch.stack(logged) @ weights

    def _store(self, t: int, observations: Tensor, masks: Tensor) -> None:
        self._moves[t], self._positions[t], *_ = split_features(observations)
        self._masks[t] = masks

    def _forward(self, rows: Tensor, masks: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        with self._autocast():
            log_probs = self._network.log_probs(self._moves.flatten(0, 2), rows, masks, positions)
            return log_probs, self._network.values(positions)

    def _autocast(self) -> torch.autocast:
        """Let the layers compute in bfloat16 where that is faster. A graph cannot use a cache of weights."""
        is_lower = self._precision != torch.float32
        return torch.autocast(self._device.type, torch.bfloat16, is_lower, cache_enabled=False)

    def _make_optimisers(self) -> list[torch.optim.Optimizer]:
        """Muon takes the matrices of the hidden layers. Adam takes the biases and the output layers."""
        uses_muon = self._config.optimiser == "muon"
        matrices: list[Tensor] = []
        others: list[Tensor] = []
        for tensor in self._network.parameters():
            is_hidden_matrix = tensor.ndim == 2 and len(tensor) > 1
            (matrices if uses_muon and is_hidden_matrix else others).append(tensor)
        adam = torch.optim.Adam(
            others, self._learning_rate, eps=1e-5, fused=True, capturable=self._device.type == "cuda"
        )
        return [adam, Muon(matrices, self._learning_rate, self._precision)] if matrices else [adam]

    def finish(self, folder: Path) -> None:
        model = stock_model(self.rules, self._config, "cpu")
        model.policy.load_state_dict(self._network.state_dict())
        model.num_timesteps = self._steps
        save_model(model, self._config, folder)


def _memory_needs(config: Ppo, number_size: int) -> dict[str, int]:
    """An estimate of the bytes that the rollout and an update need."""
    observation = len(OWN_MOVE_NAMES) * config.menu_size + len(POSITION_NAMES)
    activations = config.menu_size * sum(config.policy_layers) + sum(config.value_layers)
    working = (2 * observation + 3 * activations) * number_size
    game = 16_000 + 4 * observation + working
    step = observation * number_size + 16 * config.menu_size
    return {
        "ppo.games or ppo.rollout_steps": config.games * (game + (config.rollout_steps + 1) * step),
        "ppo.batch_size": min(config.batch_size, config.games * config.rollout_steps) * working,
    }
