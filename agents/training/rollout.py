"""`Rollout`: the steps that PPO plays between two updates, and their advantages."""

import torch
from torch import Tensor

from ..networks.policy import PolicyNetwork


class Rollout:
    """Tensors of shape (steps, games, ...), which are allocated once, on the device of `network`.

    `observations`, `masks`, `is_over` and `values` describe the position before each step. They have one
    more row, for the position after the last step, from which the next rollout continues.
    """

    def __init__(self, network: PolicyNetwork, steps: int, games: int, precision: torch.dtype) -> None:
        self.steps = steps
        self.games = games
        self.precision = precision
        device = next(network.parameters()).device

        def zeros(rows: int, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
            return torch.zeros((rows, games, *shape), dtype=dtype, device=device)

        example = torch.from_numpy(network.observation_space.low)
        observation_type = precision if example.is_floating_point() else example.dtype
        self.observations = zeros(steps + 1, *example.shape, dtype=observation_type)
        self.masks = zeros(steps + 1, int(network.action_space.n), dtype=torch.bool)
        self.is_over = zeros(steps + 1, dtype=torch.bool)
        """The next step of such a game only resets it, and is not learned from."""
        self.values = zeros(steps + 1)
        self.actions = zeros(steps, dtype=torch.int64)
        self.log_probs = zeros(steps)
        self.rewards = zeros(steps)
        self.terminated = zeros(steps, dtype=torch.bool)
        self.won = zeros(steps, dtype=torch.bool)
        self.advantages = zeros(steps)

    def continue_from_end(self) -> None:
        for stored in (self.observations, self.masks, self.is_over):
            stored[0] = stored[-1]

    def estimate_advantages(self, gamma: float, gae_lambda: float, step_cost: float) -> None:
        """Generalised advantage estimation. A truncated game is bootstrapped from its last position."""
        next_values = torch.where(self.terminated, 0, self.values[1:])
        deltas = self.rewards - step_cost + gamma * next_values - self.values[:-1]
        not_done = ~self.is_over[1:]
        advantage = torch.zeros_like(deltas[0])
        for step in reversed(range(self.steps)):
            advantage = deltas[step] + gamma * gae_lambda * not_done[step] * advantage
            self.advantages[step] = advantage
        self.advantages.masked_fill_(self.is_over[:-1], 0)

    def explained_variance(self) -> float:
        returns = self.advantages + self.values[:-1]
        return float(1 - self.advantages.var() / returns.var())
