"""A complete PPO in plain torch, for the CPU or a GPU. One small network scores every move from its features.

python -m solitaire_agents.examples.plain_ppo titan --minutes 5
python -m solitaire_agents.examples.plain_ppo titan --minutes 1 --device cuda --games 8192
"""

import argparse
import time
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from solitaire_agents import evaluate_agent
from solitaire_env import VARIANTS, SolitaireVectorEnv, split_features

MOVE_FEATURES = 107
POSITION_FEATURES = 199
ROLLOUT_STEPS = 8  # One step of all the games is also one minibatch.
LEARNING_RATE = 3e-3  # It falls linearly to 0, as does the entropy bonus.
ENTROPY_BONUS = 0.004
GAMMA = 0.997
GAE_LAMBDA = 0.8
CLIP_RANGE = 0.2
REWARD_SCALE = 5  # A card's reward is about 0.01. Without scaling, the critic's errors would be larger.


def head(inputs: int, hidden: int) -> nn.Sequential:
    """The layers from a first linear layer to one output, which is the same for all inputs at first."""
    last = nn.Linear(hidden, 1)
    nn.init.zeros_(last.weight)
    return nn.Sequential(nn.ReLU(), nn.Linear(inputs, hidden), nn.ReLU(), last)


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        # Together, these two are one linear layer over a move and the position. The position's part is the
        # same for all moves, so it is computed once.
        self.move_layer = nn.Linear(MOVE_FEATURES, 64)
        self.position_layer = nn.Linear(POSITION_FEATURES, 64)
        self.scorer = head(64, 32)
        self.critic = nn.Sequential(nn.Linear(POSITION_FEATURES, 96), head(96, 48))

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        """The moves' log-probabilities, of shape (games, rows), and the values, of shape (games,)."""
        parts = split_features(observations)
        hidden = self.move_layer(parts.moves) + self.position_layer(parts.position)[:, None]
        logits = self.scorer(hidden)[..., 0].masked_fill(masks == 0, -1e4)
        return logits.log_softmax(dim=1), self.critic(parts.position)[:, 0]


class Step(NamedTuple):
    """One step of all the games."""

    observations: Tensor
    masks: Tensor
    actions: Tensor
    log_probs: Tensor
    values: Tensor
    rewards: Tensor
    done: Tensor


def estimate_advantages(rollout: list[Step], next_values: Tensor) -> list[Tensor]:
    """Generalised advantage estimation, with one tensor for each step of the rollout.

    With `patience`, almost no game reaches the step limit, so a truncated game counts as terminated.
    """
    advantages = []
    advantage = torch.zeros_like(next_values)
    for step in reversed(rollout):
        not_done = ~step.done
        delta = REWARD_SCALE * step.rewards + GAMMA * not_done * next_values - step.values
        advantage = delta + GAMMA * GAE_LAMBDA * not_done * advantage
        advantages.append(advantage)
        next_values = step.values
    return advantages[::-1]


def ppo_loss(network: Network, step: Step, advantages: Tensor, entropy_bonus: float) -> Tensor:
    returns = advantages + step.values
    normalised = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    log_probs, values = network(step.observations, step.masks)
    ratio = (log_probs.gather(1, step.actions)[:, 0] - step.log_probs).exp()
    clipped_ratio = ratio.clamp(1 - CLIP_RANGE, 1 + CLIP_RANGE)
    policy_loss = -torch.min(ratio * normalised, clipped_ratio * normalised)
    value_loss = 0.5 * (values - returns) ** 2
    entropy = -(log_probs.exp() * log_probs).sum(dim=1)
    loss: Tensor = policy_loss + value_loss - entropy_bonus * entropy
    return loss.mean()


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
    wins = torch.zeros((), device=device)
    finished = torch.zeros((), device=device)

    start = time.monotonic()
    while (progress := (time.monotonic() - start) / (60 * minutes)) < 1:
        rollout = []
        with torch.no_grad():
            for _ in range(ROLLOUT_STEPS):
                masks = info["action_mask"]
                log_probs, values = network(observations, masks)
                actions = torch.multinomial(log_probs.exp(), 1)
                chosen_log_probs = log_probs.gather(1, actions)[:, 0]
                next_observations, rewards, terminated, truncated, info = envs.step(actions[:, 0])
                done = terminated | truncated
                rollout.append(Step(observations, masks, actions, chosen_log_probs, values, rewards, done))
                observations = next_observations
                wins += info["final_info"]["is_success"].sum()
                finished += done.sum()
            _, next_values = network(observations, info["action_mask"])

        # The update is one pass over the rollout, from its last step to its first.
        advantages = estimate_advantages(rollout, next_values)
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - progress)
        for index in reversed(range(ROLLOUT_STEPS)):
            loss = ppo_loss(network, rollout[index], advantages[index], ENTROPY_BONUS * (1 - progress))
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 0.5)
            optimiser.step()

        if finished >= 4 * games:
            print(f"{progress:4.0%}: won {wins / finished:.1%} of {finished:,.0f} training games")
            wins.zero_()
            finished.zero_()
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
        log_probs, _ = network(torch.from_numpy(observations), torch.from_numpy(masks))
        return log_probs.argmax(dim=1)

    options = {"observation": "features"}
    result = evaluate_agent(
        flags.variant, plain_ppo, env_options=options, deals=flags.deals, split=flags.split, out=flags.out
    )
    print(result)


if __name__ == "__main__":
    main()
