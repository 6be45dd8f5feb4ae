"""Distil `search` into a small policy and a small value, and compare them with `ppo` and with `search`.

The policy plays, and `label_positions` labels the positions that it reaches, as in DAgger. The policy learns
the search's next action, and the value learns the win probabilities of the search's best afterstates.

python -m solitaire_agents.examples.distillation titan --minutes 5
"""

import argparse
import time
from collections import deque
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from gymnasium.vector import AutoresetMode
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from solitaire_agents import compare_agents, label_positions, make_agent
from solitaire_env import VARIANTS, Rules, SolitaireVectorEnv, move_features, position_features, split_board

IGNORED = -100


@dataclass(frozen=True)
class Settings:
    games: int = 256
    """The number of games that are played at once. Each step of them gives one minibatch."""
    max_episode_steps: int = 400
    """Training games end here, because a lost game wanders and teaches little."""
    hopeless: float = 0.02
    """A training game also ends when the search's win probability falls below this."""
    nodes: int = 1500
    """The search's budget for each label."""
    teacher_share: float = 0.5
    """The initial probability that a game continues with the search's action. It decays linearly to 0."""
    memory: int = 300
    """The number of recent minibatches in the replay buffer."""
    updates: int = 8
    """The number of gradient steps for each step of the games."""
    learning_rate: float = 4e-3
    """The initial learning rate. It decays linearly to 0."""


def network(*widths: int) -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(widths[-1], 1), nn.Flatten(0))


class Student(nn.Module):
    def __init__(self, rules: Rules) -> None:
        super().__init__()
        self.rules = rules
        self.policy = network(159, 128, 64)
        self.value = network(199, 128, 32)

    def logits(self, features: Tensor, is_move: Tensor) -> Tensor:
        """Score the candidate moves, and arrange the scores in one row for each board."""
        return torch.full(is_move.shape, -torch.inf).masked_scatter(is_move, self.policy(features))

    def candidates(self, boards: Any, masks: Any) -> tuple[Tensor, Tensor]:
        """Return the features of the candidate moves, and their actions in rows that are padded with −1."""
        moves = move_features(self.rules, boards, masks)
        counts = np.diff(moves.offsets)
        actions = np.full((len(boards), counts.max()), -1)
        actions[np.arange(counts.max()) < counts[:, None]] = moves.actions
        return torch.from_numpy(moves.features), torch.from_numpy(actions)

    @torch.no_grad()
    def act(self, boards: Any, masks: Any, *, deal_penalty: float = 2) -> Any:
        """Choose the most likely moves, after subtracting `deal_penalty` from the deal move's logit.

        A plan's moves can come in many orders and share their probability, so the policy would deal too soon.
        """
        features, actions = self.candidates(boards, masks)
        deals_row = actions == masks.shape[1] - 1
        logits = self.logits(features, actions >= 0) - deal_penalty * deals_row
        return actions.gather(1, logits.argmax(1, keepdim=True))[:, 0].numpy()

    @torch.no_grad()
    def rate(self, boards: Any) -> Any:
        """Return a logit for each afterstate. This is the value function for `search`."""
        return self.value(self.describe(boards))

    def describe(self, boards: Any) -> Tensor:
        return torch.from_numpy(position_features(self.rules, boards).features)


def minibatch(student: Student, boards: Any, masks: Any, labels: Any) -> tuple[Tensor, ...]:
    """Turn the labels of a batch of boards into the inputs and targets of both networks."""
    features, actions = student.candidates(boards, masks)
    is_label = actions == torch.from_numpy(labels.actions)[:, None]
    # There is nothing to imitate in an endgame that the search gave up, or if its move is no candidate.
    is_useful = is_label.any(dim=1) & torch.from_numpy(labels.win_probabilities[:, 0] > 0)
    choices = is_label.int().argmax(dim=1).where(is_useful, IGNORED)
    is_afterstate = np.isfinite(labels.win_probabilities) & (split_board(boards).stock_size > 0)[:, None]
    chances = torch.from_numpy(labels.win_probabilities[is_afterstate]).float()
    return features, actions >= 0, choices, student.describe(labels.afterstates[is_afterstate]), chances


def train(rules: Rules, minutes: float, seed: int, settings: Settings) -> Student:
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    student = Student(rules)
    optimiser = torch.optim.AdamW(student.parameters(), weight_decay=0.05, fused=True)
    envs = SolitaireVectorEnv(
        settings.games,
        rules,
        max_episode_steps=settings.max_episode_steps,
        autoreset_mode=AutoresetMode.DISABLED,
    )
    boards, info = envs.reset(seed=seed)  # An env plays training deals.
    masks = info["action_mask"]
    memory: deque[tuple[Tensor, ...]] = deque(maxlen=settings.memory)
    minibatch(student, boards, masks, label_positions(rules, boards, masks))  # This compiles the kernels.
    start = time.process_time()

    while (remaining := 1 - (time.process_time() - start) / (60 * minutes)) > 0:
        labels = label_positions(rules, boards, masks, nodes=settings.nodes, count=3)
        memory.append(minibatch(student, boards, masks, labels))
        optimiser.param_groups[0]["lr"] = settings.learning_rate * remaining
        for index in rng.integers(len(memory), size=settings.updates):
            features, is_move, choices, afterstates, chances = memory[index]
            policy_loss = cross_entropy(
                student.logits(features, is_move), choices, ignore_index=IGNORED, reduction="sum"
            )
            value_loss = binary_cross_entropy_with_logits(
                student.value(afterstates), chances, reduction="sum"
            )
            optimiser.zero_grad()
            ((policy_loss + value_loss) / settings.games).backward()
            optimiser.step()

        follows_search = rng.random(settings.games) < settings.teacher_share * remaining
        actions = np.where(follows_search, labels.actions, student.act(boards, masks, deal_penalty=0))
        boards, _, terminated, truncated, info = envs.step(actions)
        masks = info["action_mask"]
        is_over = terminated | truncated | (labels.win_probabilities[:, 0] < settings.hopeless)
        if is_over.any():
            boards, info = envs.reset(options={"reset_mask": is_over})
            masks = np.where(is_over[:, None], info["action_mask"], masks)
    return student


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variant", nargs="?", default="titan", choices=["titan", "imperial-guards"])
    parser.add_argument("--minutes", type=float, default=5, help="minutes of processor time to train for")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--deals", type=int, default=4000, help="the number of deals to evaluate on")
    parser.add_argument("--split", default="test", choices=["test", "validation"], help="tune on validation")
    parser.add_argument("--workers", type=int, default=1, help="the number of processes for the evaluation")
    flags = parser.parse_args()

    torch.set_num_threads(1)  # More threads only slow down networks this small.
    rules = VARIANTS[flags.variant]
    student = train(rules, flags.minutes, flags.seed, Settings())
    agents = {
        "ppo": "ppo",
        "distilled policy": student.act,
        "search, distilled value": make_agent("search", rules, nodes=300, value=student.rate),
        "search": make_agent("search", rules, nodes=300),
    }
    print(compare_agents(rules, agents, deals=flags.deals, split=flags.split, workers=flags.workers))


if __name__ == "__main__":
    main()
