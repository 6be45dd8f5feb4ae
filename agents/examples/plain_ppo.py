"""A complete PPO in plain torch, with one small network that scores every move from its features.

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
    """The number of games played at the same time. One step of all of them is also one minibatch."""
    rollout_steps: int = 16
    max_episode_steps: int = 600
    """Most games that last longer make no more progress."""
    learning_rate: float = 3e-3
    """The value at the start. It falls linearly to 0, as does the entropy bonus."""
    entropy_bonus: float = 0.01
    gamma: float = 0.995
    gae_lambda: float = 0.8
    clip_range: float = 0.2
    reward_scale: float = 5.0
    """A card's reward is about 0.01. Without scaling, the critic's errors would be larger than that."""


class Inputs(NamedTuple):
    """The network's inputs for a batch of games. Games have different numbers of moves."""

    moves: Tensor
    """Shape (all moves, features): the moves of all games, concatenated."""
    filled: Tensor
    """Shape (games, most moves): True for a move, and False for padding."""
    actions: Tensor
    """Shape (games, most moves): each move's action."""
    positions: Tensor
    """Shape (games, features)."""


class Step(NamedTuple):
    """One step of all the games. Each tensor has one row for each game."""

    inputs: Inputs
    chosen: Tensor
    """Shape (games, 1): the column of the played move in `inputs.actions`."""
    log_probs: Tensor
    values: Tensor
    rewards: Tensor
    continues: Tensor
    """False if the step ended the episode."""


def describe(rules: Rules, boards: Any, masks: Any) -> Inputs:
    moves = move_features(rules, boards, masks)
    counts = torch.from_numpy(np.diff(moves.offsets))
    filled = torch.arange(int(counts.max())) < counts[:, None]
    actions = torch.zeros(filled.shape, dtype=torch.int64)
    actions[filled] = torch.from_numpy(moves.actions)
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
        """The moves' log-probabilities, of shape (games, most moves), and the values, of shape (games,)."""
        padding = torch.full(inputs.filled.shape, -1e8)
        logits = padding.masked_scatter(inputs.filled, self.scorer(inputs.moves))
        return logits.log_softmax(dim=1), self.critic(inputs.positions)[:, 0]


@torch.no_grad()
def play_rollout(
    rules: Rules, envs: SolitaireVectorEnv, network: Network, inputs: Inputs, settings: Settings
) -> tuple[list[Step], Inputs, list[bool]]:
    """Return the steps of one rollout, the inputs after it, and whether each finished game was won."""
    rollout = []
    wins = []
    for _ in range(settings.rollout_steps):
        log_probs, values = network(inputs)
        chosen = torch.multinomial(log_probs.exp(), 1)
        actions = inputs.actions.gather(1, chosen)[:, 0].numpy()
        boards, env_rewards, terminated, truncated, info = envs.step(actions)
        rewards = settings.reward_scale * torch.from_numpy(env_rewards).float()
        unfinished = truncated & ~terminated
        if unfinished.any():  # Bootstrap truncated episodes.
            last_positions = position_features(rules, np.stack(info["final_obs"][unfinished])).features
            last_values = network.critic(torch.from_numpy(last_positions))[:, 0]
            rewards[torch.from_numpy(unfinished)] += settings.gamma * last_values
        ended = terminated | truncated
        if ended.any():
            wins += info["final_info"]["is_success"][ended].tolist()
        chosen_log_probs = log_probs.gather(1, chosen)[:, 0]
        rollout.append(Step(inputs, chosen, chosen_log_probs, values, rewards, torch.from_numpy(~ended)))
        inputs = describe(rules, boards, info["action_mask"])
    return rollout, inputs, wins


def estimate_advantages(rollout: list[Step], next_values: Tensor, settings: Settings) -> list[Tensor]:
    """Generalised advantage estimation. `next_values` are the values after the last step."""
    advantages = []
    advantage = torch.zeros(settings.games)
    for step in reversed(rollout):
        future = step.continues * (next_values + settings.gae_lambda * advantage)
        advantage = step.rewards + settings.gamma * future - step.values
        advantages.append(advantage)
        next_values = step.values
    return advantages[::-1]


def ppo_loss(
    network: Network, step: Step, advantages: Tensor, clip_range: float, entropy_bonus: float
) -> Tensor:
    log_probs, values = network(step.inputs)
    returns = advantages + step.values
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    ratio = (log_probs.gather(1, step.chosen)[:, 0] - step.log_probs).exp()
    clipped = ratio.clamp(1 - clip_range, 1 + clip_range)
    objective = torch.min(ratio * advantages, clipped * advantages)
    entropy = -(log_probs.exp() * log_probs).sum(dim=1)
    losses: Tensor = 0.5 * (values - returns) ** 2 - objective - entropy_bonus * entropy
    return losses.mean()


def train(rules: Rules, minutes: float, seed: int, settings: Settings) -> Network:
    torch.manual_seed(seed)
    envs = SolitaireVectorEnv(
        settings.games,
        rules,
        reward="shaped",
        autoreset_mode="SameStep",
        max_episode_steps=settings.max_episode_steps,
    )
    boards, info = envs.reset(seed=seed * settings.games)  # Game i gets this seed plus i.
    inputs = describe(rules, boards, info["action_mask"])
    network = Network(inputs)
    optimiser = torch.optim.Adam(network.parameters(), eps=1e-5, fused=True)

    start = time.process_time()
    steps = 0
    wins: list[bool] = []
    while (remaining := 1 - (time.process_time() - start) / (60 * minutes)) > 0:
        rollout, inputs, new_wins = play_rollout(rules, envs, network, inputs, settings)
        wins += new_wins
        with torch.no_grad():
            _, next_values = network(inputs)
        advantages = estimate_advantages(rollout, next_values, settings)

        # The update is one pass over the steps, in random order.
        optimiser.param_groups[0]["lr"] = settings.learning_rate * remaining
        entropy_bonus = settings.entropy_bonus * remaining
        for index in torch.randperm(len(rollout)).tolist():
            loss = ppo_loss(network, rollout[index], advantages[index], settings.clip_range, entropy_bonus)
            optimiser.zero_grad()
            loss.backward()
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

    torch.set_num_threads(1)  # More threads only slow down a network this small.
    rules = VARIANTS[flags.variant]
    network = train(rules, flags.minutes, flags.seed, Settings())

    @torch.no_grad()
    def plain_ppo(boards: Any, masks: Any) -> Any:
        inputs = describe(rules, boards, masks)
        return inputs.actions.gather(1, network(inputs)[0].argmax(dim=1, keepdim=True))[:, 0].numpy()

    print(evaluate_agent(rules, plain_ppo, deals=flags.deals, split=flags.split, out=flags.out))


if __name__ == "__main__":
    main()
