"""All of PPO in plain torch, with one small network that scores every move from its features.

python -m solitaire_agents.examples.plain_ppo titan --minutes 5
"""

import argparse
import time
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from solitaire_agents import evaluate_agent
from solitaire_env import VARIANTS, Rules, SolitaireVectorEnv, move_features, position_features


@dataclass(frozen=True)
class Settings:
    games: int = 512
    """Played side by side. One step of all of them is also one minibatch."""
    rollout_steps: int = 16
    max_episode_steps: int = 600
    """Most games that last longer are only wandering."""
    learning_rate: float = 3e-3
    """At the start. It falls to 0, as does the entropy bonus."""
    entropy_bonus: float = 0.01
    gamma: float = 0.995
    gae_lambda: float = 0.8
    clip_range: float = 0.2
    reward_scale: float = 5.0
    """A card is worth about 0.01, which the critic's noise would drown."""


class Inputs(NamedTuple):
    """What the network sees of a batch of games. Games have different numbers of moves."""

    moves: Tensor
    """(all moves, features), game after game."""
    filled: Tensor
    """(games, most moves): which places of this table hold a move."""
    actions: Tensor
    """(games, most moves): each move's action."""
    positions: Tensor
    """(games, features)"""


def describe(rules: Rules, boards: Any, masks: Any) -> Inputs:
    moves = move_features(rules, boards, masks)
    counts = torch.from_numpy(np.diff(moves.offsets))
    filled = torch.arange(int(counts.max())) < counts[:, None]
    actions = torch.zeros(filled.shape, dtype=torch.int64).masked_scatter(
        filled, torch.from_numpy(moves.actions)
    )
    positions = position_features(rules, boards).features
    return Inputs(torch.from_numpy(moves.features), filled, actions, torch.from_numpy(positions))


def mlp(inputs: int, first: int, second: int) -> nn.Sequential:
    last = nn.Linear(second, 1)
    nn.init.zeros_(last.weight)
    return nn.Sequential(nn.Linear(inputs, first), nn.ReLU(), nn.Linear(first, second), nn.ReLU(), last)


class Network(nn.Module):
    def __init__(self, example: Inputs) -> None:
        super().__init__()
        self.scorer = mlp(example.moves.shape[1], 48, 24)
        self.critic = mlp(example.positions.shape[1], 96, 48)

    def forward(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """The log-probability of each place in the table of moves, and each game's value."""
        logits = torch.full(inputs.filled.shape, -1e8).masked_scatter(
            inputs.filled, self.scorer(inputs.moves)
        )
        return logits.log_softmax(dim=1), self.critic(inputs.positions)[:, 0]


def train(rules: Rules, minutes: float, seed: int, settings: Settings) -> Network:
    torch.manual_seed(seed)
    envs = SolitaireVectorEnv(
        settings.games,
        rules,
        reward="shaped",
        autoreset_mode="SameStep",
        max_episode_steps=settings.max_episode_steps,
    )
    boards, info = envs.reset(seed=seed * settings.games)  # game i gets the seed `seed + i`
    inputs = describe(rules, boards, info["action_mask"])
    network = Network(inputs)
    optimiser = torch.optim.Adam(network.parameters(), eps=1e-5, fused=True)

    start, steps, wins = time.process_time(), 0, list[bool]()
    while (remaining := 1 - (time.process_time() - start) / (60 * minutes)) > 0:
        # Play. Each position's features are kept for the update.
        rollout = []
        with torch.no_grad():
            for _ in range(settings.rollout_steps):
                log_probs, values = network(inputs)
                chosen = torch.multinomial(log_probs.exp(), 1)
                boards, earned, terminated, truncated, info = envs.step(
                    inputs.actions.gather(1, chosen)[:, 0].numpy()
                )
                rewards, over = (
                    settings.reward_scale * torch.from_numpy(earned).float(),
                    terminated | truncated,
                )
                if (cut_short := truncated & ~terminated).any():  # such a game would have earned more
                    last = position_features(rules, np.stack(info["final_obs"][cut_short])).features
                    futures = network.critic(torch.from_numpy(last))[:, 0]
                    rewards[torch.from_numpy(cut_short)] += settings.gamma * futures
                if over.any():
                    wins += info["final_info"]["is_success"][over].tolist()
                rollout.append(
                    (
                        inputs,
                        chosen,
                        log_probs.gather(1, chosen)[:, 0],
                        values,
                        rewards,
                        torch.from_numpy(~over),
                    )
                )
                inputs = describe(rules, boards, info["action_mask"])
            next_values = network(inputs)[1]

        # Generalised advantage estimation, from the last step back.
        minibatches, advantages = [], torch.zeros(settings.games)
        for seen, chosen, old_log_prob, values, rewards, goes_on in reversed(rollout):
            future = goes_on * (next_values + settings.gae_lambda * advantages)
            advantages, next_values = rewards + settings.gamma * future - values, values
            minibatches.append((seen, chosen, old_log_prob, advantages, advantages + values))

        # Learn, in one pass.
        optimiser.param_groups[0]["lr"] = settings.learning_rate * remaining
        for index in torch.randperm(len(minibatches)).tolist():
            seen, chosen, old_log_prob, advantages, returns = minibatches[index]
            log_probs, values = network(seen)
            ratio = (log_probs.gather(1, chosen)[:, 0] - old_log_prob).exp()
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
            clipped = ratio.clamp(1 - settings.clip_range, 1 + settings.clip_range)
            gain = torch.min(ratio * advantages, clipped * advantages)
            entropy = -(log_probs.exp() * log_probs).sum(dim=1)
            loss = 0.5 * (values - returns) ** 2 - gain - settings.entropy_bonus * remaining * entropy
            optimiser.zero_grad()
            loss.mean().backward()
            nn.utils.clip_grad_norm_(network.parameters(), 0.5)
            optimiser.step()

        steps += settings.games * settings.rollout_steps
        if len(wins) >= 2000:
            print(f"{1 - remaining:4.0%} {steps:,} steps, won {np.mean(wins):.1%} of {len(wins):,} games")
            wins.clear()
    return network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variant", nargs="?", default="titan", choices=VARIANTS)
    parser.add_argument("--minutes", type=float, default=5, help="of processor time")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--deals", type=int, default=2000, help="to evaluate on")
    parser.add_argument("--split", default="test", choices=["test", "validation"], help="tune on validation")
    parser.add_argument("--out", help="a result file, for `solitaire compare`")
    flags = parser.parse_args()

    torch.set_num_threads(1)  # more only slow so small a network down
    rules = VARIANTS[flags.variant]
    network = train(rules, flags.minutes, flags.seed, Settings())

    @torch.no_grad()
    def plain_ppo(boards: Any, masks: Any) -> Any:
        inputs = describe(rules, boards, masks)
        return inputs.actions.gather(1, network(inputs)[0].argmax(dim=1, keepdim=True))[:, 0].numpy()

    print(evaluate_agent(rules, plain_ppo, deals=flags.deals, split=flags.split, out=flags.out))


if __name__ == "__main__":
    main()
