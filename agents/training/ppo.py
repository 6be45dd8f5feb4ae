"""PPO for any `PolicyNetwork`, on the CPU or the GPU. An iteration is one rollout and its update.

All tensors are allocated once and stay on the device, and neither `_play` nor `_update` reads a value on the
CPU. On a GPU, each of the two can therefore be one CUDA graph.
"""

import dataclasses
from collections.abc import Callable, Mapping
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

import torch
from gymnasium.vector import VectorEnv
from torch import Tensor

from solitaire_env import EnvOptions
from solitaire_env.engine.checks import InputError

from ..networks.blueprint import Blueprint
from ..networks.loss import Loss, Minibatch, masked_log_softmax, probabilities
from ..networks.policy import PolicyNetwork
from ..players.agent import Agent
from ..players.network import NetworkAgent
from ..storage.config import Ppo, scheduled
from ..storage.kinds import kind_of
from ..storage.weights import Weights
from .devices import CudaGraph, autocast
from .games import GameCounter
from .learner import Iteration, Learner
from .rollout import Rollout

_BOOST = 4  # An untrained network learns much faster with this multiple of the learning rate.
_MAX_GRADIENT_NORM = 0.5


class Graphs(NamedTuple):
    """Which parts of an iteration run as CUDA graphs."""

    rollout: bool
    update: bool


class PpoLearner(Learner):
    module: PolicyNetwork

    def __init__(
        self,
        *,
        config: Ppo,
        blueprint: Blueprint,
        network: PolicyNetwork,
        loss: Loss,
        optimisers: list[torch.optim.Optimizer],
        envs: VectorEnv[Any, Any, Any],
        rollout: Rollout,
        graphs: Graphs,
        compiler: str,
        seed: int,
    ) -> None:
        options = network.options
        if observation := kind_of(config.policy).plays_on:
            options = EnvOptions(observation=observation, reward=config.reward)
        super().__init__(config.policy, network.rules, options, network, optimisers)
        self.envs = envs
        self.rollout = rollout
        self._config = config
        self._blueprint = blueprint
        self._loss = loss
        self._parameters = list(network.parameters())
        self._forward: Any = network
        if compiler != "none":  # Validation has batches of many sizes, so it plays the plain network.
            self._forward = torch.compile(network, backend=compiler, dynamic=False)
        self._device = device = rollout.rewards.device
        self._generator = torch.Generator(device).manual_seed(seed)
        self._games = GameCounter(rollout.games)
        self._rollout_graph = CudaGraph(device) if graphs.rollout else None
        self._update_graph = CudaGraph(device) if graphs.update else None

        # A graph sees the changes to these tensors.
        self._uniforms = torch.zeros_like(rollout.rewards)
        self._entropy_weight = torch.zeros((), device=device)
        self._log_barrier_weight = torch.zeros((), device=device)
        minibatch_size = min(config.batch_size, rollout.rewards.numel())
        self._indices = torch.zeros(minibatch_size, dtype=torch.int64, device=device)
        self._loss_sums: dict[str, Tensor] = {}

        observations, info = envs.reset(seed=seed)
        self._store_position(-1, observations, info)

    def learn(self, steps: int, progress: float) -> Iteration:
        rollout = self.rollout
        learning_rate = self._follow_schedules(steps, progress)
        self.module.eval()
        self._uniforms.uniform_(generator=self._generator)
        _run(self._play, self._rollout_graph)

        self.module.train()
        for total in self._loss_sums.values():
            total.zero_()
        minibatches = self._shuffled_minibatches()
        for indices in minibatches:
            self._indices.copy_(indices)
            _run(self._update, self._update_graph)
        self.module.eval()

        means = torch.stack(list(self._loss_sums.values())) / len(minibatches)
        metrics = dict(zip(self._loss_sums, means.tolist(), strict=True))
        metrics |= {"explained_variance": rollout.explained_variance(), "learning_rate": learning_rate}
        played = (~rollout.is_over[:-1], rollout.rewards, rollout.is_over[1:], rollout.won)
        return Iteration(
            rollout.rewards.numel(),
            {f"train/{name}": value for name, value in metrics.items()},
            self._games.add(*(tensor.numpy(force=True) for tensor in played)),
        )

    def _follow_schedules(self, steps: int, progress: float) -> float:
        """Set the weights of the loss's terms and the learning rate, and return the latter."""
        config = self._config
        self._entropy_weight.fill_(scheduled(config.entropy, progress))
        self._log_barrier_weight.fill_(scheduled(config.log_barrier, progress))
        learning_rate = scheduled(config.learning_rate, progress)
        if steps < config.boost_steps:
            learning_rate *= scheduled((_BOOST, 1), steps / config.boost_steps)
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"].fill_(learning_rate)
        return learning_rate

    @torch.no_grad()
    def _play(self) -> None:
        """Play a rollout, and estimate the advantage of each step."""
        rollout = self.rollout
        rollout.continue_from_end()
        for step in range(rollout.steps):
            logits, rollout.values[step] = self._evaluate(step)
            log_probs = masked_log_softmax(logits, rollout.masks[step])
            actions = _sample(log_probs, rollout.masks[step], self._uniforms[step])
            rollout.actions[step] = actions
            rollout.log_probs[step] = log_probs.gather(1, actions[:, None])[:, 0]
            self._step_games(step, actions)
        _, rollout.values[-1] = self._evaluate(-1)
        rollout.estimate_advantages(self._config.gamma, self._config.gae_lambda, self._config.step_cost)

    def _evaluate(self, step: int) -> tuple[Tensor, Tensor]:
        """The logits and the values of the positions before a step."""
        with autocast(self._device, self.rollout.precision):
            logits, values = self._forward(self.rollout.observations[step], self.rollout.masks[step])
        return logits, values

    def _step_games(self, step: int, actions: Tensor) -> None:
        rollout = self.rollout
        observations, rewards, terminated, truncated, info = self.envs.step(actions)
        _store(rollout.rewards[step], rewards, "rewards")
        _store(rollout.terminated[step], terminated, "terminated")
        _store(rollout.is_over[step + 1], terminated | truncated, "truncated")
        _store(rollout.won[step], info.get("is_success"), "info['is_success']")
        self._store_position(step + 1, observations, info)

    def _store_position(self, step: int, observations: Tensor, info: dict[str, Any]) -> None:
        _store(self.rollout.observations[step], observations, "observations")
        _store(self.rollout.masks[step], info.get("action_mask"), "info['action_mask']")

    def _shuffled_minibatches(self) -> list[Tensor]:
        """All have the same size, so the last of an epoch may repeat some steps of its first."""
        steps, size = self.rollout.rewards.numel(), len(self._indices)
        minibatches: list[Tensor] = []
        for _ in range(self._config.epochs):
            order = torch.randperm(steps, generator=self._generator, device=self._device)
            minibatches += order.repeat(2).split(size)[: ceil(steps / size)]
        return minibatches

    def _update(self) -> None:
        """Take one gradient step on the minibatch."""
        batch, weights = self._minibatch()
        with autocast(self._device, self.rollout.precision):
            terms = self._loss(self._forward, batch)
        _check_terms(terms, batch)
        loss = torch.stack([term.float() for term in terms.values()]).sum(dim=0)

        for parameter in self._parameters:
            parameter.grad = None
        (weights @ loss).backward()
        torch.nn.utils.clip_grad_norm_(self._parameters, _MAX_GRADIENT_NORM)
        for optimiser in self.optimisers:
            optimiser.step()
        self._log({**batch.metrics, **terms, "loss": loss}, weights)

    def _minibatch(self) -> tuple[Minibatch, Tensor]:
        """The chosen steps, and weights whose weighted sum is the mean of those that were really played."""
        rollout = self.rollout

        def select(stored: Tensor) -> Tensor:
            return stored.flatten(0, 1).index_select(0, self._indices)

        is_played = ~select(rollout.is_over)
        weights = is_played / is_played.sum().clamp(min=1)
        advantages = select(rollout.advantages)
        centred = advantages - weights @ advantages
        batch = Minibatch(
            observations=select(rollout.observations),
            masks=select(rollout.masks),
            actions=select(rollout.actions),
            log_probs=select(rollout.log_probs),
            advantages=centred / ((weights @ centred**2).sqrt() + 1e-8),
            returns=advantages + select(rollout.values),
            clip_range=self._config.clip_range,
            entropy_weight=self._entropy_weight,
            log_barrier_weight=self._log_barrier_weight if any(self._config.log_barrier) else None,
            metrics={},
        )
        return batch, weights

    @torch.no_grad()
    def _log(self, tensors: Mapping[str, Tensor], weights: Tensor) -> None:
        means = torch.stack([tensor.float() for tensor in tensors.values()]) @ weights
        for name, mean in zip(tensors, means, strict=True):
            if name not in self._loss_sums:
                self._loss_sums[name] = torch.zeros_like(mean)
            self._loss_sums[name] += mean

    def agent(self) -> Agent:
        if kind_of(self.network).agent_class:
            return super().agent()
        return NetworkAgent(self.rules, self.options, self.module)

    def weights(self, *, with_optimiser: bool = False) -> Weights:
        weights = super().weights(with_optimiser=with_optimiser)
        if weights.kind.agent_class:
            return weights
        outputs = self._blueprint.outputs(self.rules, self.options, weights.without_optimiser().tensors)
        return dataclasses.replace(weights, network_options=self._blueprint.keywords, sample_outputs=outputs)

    def save_model(self, folder: Path, steps: int) -> None:
        from .stock import save_move_scoring_model

        save_move_scoring_model(self.module, self.rules, self._config, steps, folder)


def _run(function: Callable[[], None], graph: CudaGraph | None) -> None:
    if graph:
        graph.run(function)
    else:
        function()


def _sample(log_probs: Tensor, masks: Tensor, uniforms: Tensor) -> Tensor:
    """For each game, the first allowed action whose cumulative probability is above its uniform number."""
    cumulative = probabilities(log_probs).cumsum(dim=1)
    is_reached = cumulative > uniforms[:, None] * cumulative[:, -1:]
    return (is_reached & masks).to(torch.uint8).argmax(dim=1)


def _store(target: Tensor, result: Any, name: str) -> None:
    """Copy one result of the env, which a user's wrapper may have replaced."""
    shape = getattr(result, "shape", None)
    if shape != target.shape:
        found = type(result).__name__ if shape is None else f"shape {tuple(shape)}"
        raise InputError(f"`wrap_envs` must keep {name} a tensor of shape {tuple(target.shape)}, not {found}")
    target.copy_(torch.as_tensor(result, device=target.device))


def _check_terms(terms: Any, batch: Minibatch) -> None:
    if not isinstance(terms, Mapping) or not terms:
        raise InputError(
            f"the loss must return a dict from names to tensors of shape (n,), not {terms!r:.60}; "
            'for example, ppo_loss(network, batch) | {"mine": term}'
        )
    for name, term in {**batch.metrics, **terms}.items():
        if not isinstance(term, Tensor) or term.shape != batch.actions.shape:
            found = f"shape {tuple(term.shape)}" if isinstance(term, Tensor) else type(term).__name__
            raise InputError(
                f"the loss's term {name!r} must be a tensor of shape (n,), with one number for each of "
                f"the {len(batch.actions)} steps, not {found}"
            )
    for name, term in terms.items():
        if not term.is_floating_point():
            raise InputError(f"the loss's term {name!r} must be a tensor of floats, not {term.dtype}")
    if not any(term.requires_grad for term in terms.values()):
        raise InputError("no term of the loss depends on the network's parameters")
