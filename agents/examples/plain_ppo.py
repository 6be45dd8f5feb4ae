"""A complete PPO in plain torch, for the CPU or a GPU. One small network scores every move from its features.

python -m solitaire_agents.examples.plain_ppo titan --minutes 5
python -m solitaire_agents.examples.plain_ppo titan --minutes 1 --device cuda --games 8192
"""

import argparse
import time
from typing import Any

import torch
from torch import Tensor, nn

from solitaire_agents import evaluate_agent
from solitaire_env import VARIANTS, SolitaireVectorEnv, split_features

ROLLOUT_STEPS = 8  # One step of all the games is also one minibatch.
LEARNING_RATE = 3e-3  # It falls linearly to 0, as does the entropy bonus.
ENTROPY_BONUS = 0.004
GAMMA = 0.997
GAE_LAMBDA = 0.8
CLIP_RANGE = 0.2
REWARD_SCALE = 5  # A card's reward is about 0.01. Without scaling, the critic's errors would be larger.


def mlp(inputs: int, first: int, second: int) -> nn.Sequential:
    last = nn.Linear(second, 1)
    nn.init.zeros_(last.weight)
    return nn.Sequential(nn.Linear(inputs, first), nn.ReLU(), nn.Linear(first, second), nn.ReLU(), last)


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.scorer = mlp(107, 64, 32)
        self.context = nn.Linear(199, 64)  # The position's part of the scorer's first layer.
        self.critic = mlp(199, 96, 48)

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        """The moves' log-probabilities, of shape (games, rows), and the values, of shape (games,)."""
        parts = split_features(observations)
        scores = self.scorer[1:](self.scorer[0](parts.moves) + self.context(parts.position)[:, None])
        logits = scores[..., 0].masked_fill(masks == 0, -1e4)
        return logits.log_softmax(dim=1), self.critic(parts.position)[:, 0]


def train(variant: str, minutes: float, games: int, device: str, seed: int) -> Network:
    torch.manual_seed(seed)
    envs = SolitaireVectorEnv(
        games,
        variant,
        observation="features",
        reward="shaped",
        patience=60,  # A game that makes no progress for this long ends as lost.
        autoreset_mode="SameStep",
        device=device,
    )
    observations, info = envs.reset(seed=seed * games)  # Game i gets this seed plus i.
    network = Network().to(device)
    optimiser = torch.optim.Adam(network.parameters(), eps=1e-5, fused=True)
    wins, finished = torch.zeros(2, device=device)

    start = time.monotonic()
    while (remaining := 1 - (time.monotonic() - start) / (60 * minutes)) > 0:
        # Play a rollout. With patience, almost no game reaches the step limit, so every ending is final.
        rollout = []
        with torch.no_grad():
            for _ in range(ROLLOUT_STEPS):
                inputs = (observations, info["action_mask"])
                log_probs, values = network(*inputs)
                actions = torch.multinomial(log_probs.exp(), 1)
                observations, rewards, terminated, truncated, info = envs.step(actions[:, 0])
                ended = terminated | truncated
                rollout.append((inputs, actions, log_probs.gather(1, actions)[:, 0], values, rewards, ended))
                wins += info["final_info"]["is_success"].sum()
                finished += ended.sum()
            _, next_values = network(observations, info["action_mask"])

        # Generalised advantage estimation.
        minibatches = []
        advantages = torch.zeros_like(next_values)
        for inputs, actions, old_log_probs, values, rewards, ended in reversed(rollout):
            future = ~ended * (next_values + GAE_LAMBDA * advantages)
            advantages = REWARD_SCALE * rewards + GAMMA * future - values
            normalised = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
            minibatches.append((inputs, actions, old_log_probs, normalised, advantages + values))
            next_values = values

        # The update is one pass over the rollout.
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * remaining
        for inputs, actions, old_log_probs, advantages, returns in minibatches:
            log_probs, values = network(*inputs)
            ratio = (log_probs.gather(1, actions)[:, 0] - old_log_probs).exp()
            clipped = ratio.clamp(1 - CLIP_RANGE, 1 + CLIP_RANGE)
            objective = torch.min(ratio * advantages, clipped * advantages)
            entropy = -(log_probs.exp() * log_probs).sum(dim=1)
            loss = 0.5 * (values - returns) ** 2 - objective - ENTROPY_BONUS * remaining * entropy
            optimiser.zero_grad()
            loss.mean().backward()
            nn.utils.clip_grad_norm_(network.parameters(), 0.5)
            optimiser.step()

        if finished >= 4 * games:
            print(f"{1 - remaining:4.0%}: won {wins / finished:.1%} of {finished:,.0f} training games")
            wins, finished = torch.zeros(2, device=device)
    return network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variant", nargs="?", default="titan", choices=VARIANTS)
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--games", type=int, default=512, help="played at the same time")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--deals", type=int, default=2000, help="to evaluate on")
    parser.add_argument("--split", default="test", choices=["test", "validation"], help="tune on validation")
    parser.add_argument("--out", help="a result file, for `solitaire compare`")
    flags = parser.parse_args()

    torch.set_num_threads(1)  # More threads only slow down a network this small.
    network = train(flags.variant, flags.minutes, flags.games, flags.device, flags.seed).cpu()

    @torch.no_grad()
    def plain_ppo(observations: Any, masks: Any) -> Any:
        return network(torch.from_numpy(observations), torch.from_numpy(masks))[0].argmax(dim=1)

    choices = {"deals": flags.deals, "split": flags.split, "out": flags.out}
    print(evaluate_agent(flags.variant, plain_ppo, env_options={"observation": "features"}, **choices))


if __name__ == "__main__":
    main()
