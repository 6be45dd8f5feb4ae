"""Networks, a loss and a wrapper as a user would write them."""

import gymnasium as gym
import torch
from torch import nn

from solitaire_agents.networks import PolicyNetwork, ppo_loss


class Linear(PolicyNetwork):
    observation = "menu"

    def __init__(self, rules, options, *, width=8):
        super().__init__(rules, options)
        self.hidden = nn.Linear(self.observation_space.shape[0], width)
        self.out = nn.Linear(width, int(self.action_space.n) + 1)

    def forward(self, observations, masks):
        outputs = self.out(self.hidden(observations.float() / 10).tanh())
        return outputs[:, 1:], outputs[:, 0]


class Everything(PolicyNetwork):
    """It has each kind of layer and tensor that a trainer could mishandle."""

    observation = "board"

    def __init__(self, rules, options):
        super().__init__(rules, options)
        self.embedding = nn.Embedding(256, 2)
        self.body = nn.Sequential(nn.LazyLinear(16), nn.BatchNorm1d(16), nn.Tanh(), nn.Dropout(0.3))
        self.frozen = nn.Linear(16, 16).requires_grad_(False)
        self.unused = nn.Linear(3, 3)
        self.actor = nn.Linear(16, int(self.action_space.n))
        self.critic = nn.Linear(16, 1)
        self.register_buffer("order", torch.randperm(16))
        self.register_buffer("floor", torch.tensor(-torch.inf))

    def forward(self, observations, masks):
        hidden = self.frozen(self.body(self.embedding(observations.long()).flatten(1)))[:, self.order]
        return self.actor(hidden).where(masks, self.floor), self.critic(hidden)[:, 0]


def small_logits(network, batch, weight=0.1):
    logits, _ = network(batch.observations, batch.masks)
    return ppo_loss(network, batch) | {"logit_size": weight * (logits**2).mean(dim=1)}


class StepCost(gym.vector.VectorRewardWrapper):
    def rewards(self, rewards):
        return rewards - 1
