"""Learn the value of afterstates by temporal-difference learning, and use it in the `search` agent.

An afterstate is a position from which the next row of cards is dealt. Its target is the value of the best
afterstate that a search finds after that row. After the last row, the target is whether a search wins.

The variance that a row adds exceeds the value difference between afterstates. So the same row is dealt onto
several afterstates, called siblings, and the loss emphasises their differences, where that variance cancels.

python -m solitaire_agents.examples.afterstate_td titan --minutes 5
"""

import argparse
import time
from collections import deque
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from solitaire_agents import afterstates, compare_agents, make_agent
from solitaire_env import TRAINING_DEALS, VARIANTS, Rules, Simulator, position_features, split_board

Boards = NDArray[np.uint8]


@dataclass(frozen=True)
class Settings:
    games: int = 128
    """The number of games in a self-play batch."""
    nodes: int = 200
    """The search budget before each row is dealt."""
    endgame_nodes: int = 2000
    """The search budget after the last row."""
    candidates: int = 12
    """The number of afterstates that the network evaluates before each row is dealt."""
    siblings: int = 3
    """The number of afterstates that each row is dealt onto: the best one, and random others."""
    shared_weight: float = 0.1
    """The loss weight of the error that siblings share, which is mostly noise from the dealt row."""
    last_deal_weight: float = 0.15
    """The loss weight for the last row. Its targets are wins and losses, which are noisier than values."""
    memory: int = 60
    """The number of recent self-play batches in the replay buffer."""
    updates: int = 40
    """The number of gradient steps for each self-play batch."""
    minibatch: int = 192
    learning_rate: float = 2e-3
    """The initial learning rate. It decays linearly to 0."""


def hand_written_score(rules: Rules, boards: Boards) -> Any:
    """The search's own score of each board, scaled to roughly a logit. A one-node search makes no move."""
    return 0.3 * afterstates(rules, boards, nodes=1, count=1).scores


class Value(nn.Module):
    """The logit of winning from an afterstate: the hand-written score plus a learned correction."""

    def __init__(self, rules: Rules, features: int) -> None:
        super().__init__()
        self.rules = rules
        self.linear = nn.Linear(features, 1)
        last = nn.Linear(32, 1)
        self.deep = nn.Sequential(nn.Linear(features, 128), nn.ReLU(), nn.Linear(128, 32), nn.ReLU(), last)
        for layer in (self.linear, last):
            nn.init.zeros_(layer.weight)

    def describe(self, boards: Boards) -> Tensor:
        """The network's inputs: the hand-written score, followed by the position's features."""
        features = position_features(self.rules, boards).features
        return torch.from_numpy(np.column_stack([hand_written_score(self.rules, boards), features]))

    def forward(self, inputs: Tensor) -> Tensor:
        features = inputs[..., 1:]
        logits: Tensor = inputs[..., 0] + (self.linear(features) + self.deep(features))[..., 0]
        return logits

    @torch.no_grad()
    def rate(self, boards: Boards) -> Any:
        """Return a logit for each board. This is the value function for `search`."""
        return self(self.describe(boards)).numpy()


class Samples(NamedTuple):
    """Training data, with one entry for each row of cards that was dealt."""

    inputs: Tensor
    """The network's inputs for each sibling, of shape (entries, siblings, inputs)."""
    targets: Tensor
    """The win probability of each sibling after the row, of shape (entries, siblings)."""
    weights: Tensor
    """The weight of each entry in the loss."""

    def pick(self, entries: NDArray[np.int64]) -> "Samples":
        return Samples(self.inputs[entries], self.targets[entries], self.weights[entries])


@torch.no_grad()
def self_play(value: Value, sim: Simulator, settings: Settings, rng: np.random.Generator) -> Samples:
    """Play a batch of games. The entries of their last rows of cards come last."""
    games = np.arange(settings.games)
    deal_numbers = TRAINING_DEALS.start + rng.integers(2**62, size=len(games))
    boards = sim.observe(sim.start(deal_numbers)).observations
    deal_action = sim.action_space.n - 1
    inputs: list[Tensor] = []
    targets: list[Tensor] = []
    while split_board(boards[0]).stock_size > 0:
        found = afterstates(value.rules, boards, nodes=settings.nodes, count=settings.candidates)
        described = value.describe(found.boards)
        # Indices into `found`, of shape (boards, candidates). A board with too few afterstates repeats them.
        counts = np.diff(found.offsets)
        indices = found.offsets[:-1, None] + np.arange(settings.candidates) % counts[:, None]
        logits = value(described)[indices]
        if inputs:  # After the first row, the boards are the results of the previous siblings.
            targets.append(logits.amax(dim=1).sigmoid().reshape(len(games), -1))
            # Each game continues from its first sibling only.
            indices = indices[:: settings.siblings]
            logits = logits[:: settings.siblings]

        # The first sibling is the best afterstate, and the others are random.
        sort_keys = rng.random(indices.shape)
        sort_keys[games, logits.argmax(dim=1)] = -1
        chosen = sort_keys.argsort(axis=1)[:, : settings.siblings]
        siblings = np.take_along_axis(indices, chosen, axis=1)
        inputs.append(described[siblings])
        seeds = rng.integers(2**63, size=len(games)).repeat(settings.siblings)  # Siblings get the same row.
        states = sim.from_observations(found.boards[siblings.ravel()], seeds)
        boards = sim.step(states, np.full(len(states), deal_action)).observations

    won = afterstates(value.rules, boards, nodes=settings.endgame_nodes).won
    targets.append(torch.tensor(won, dtype=torch.float32).reshape(len(games), -1))
    weights = torch.ones(len(games) * len(targets))
    weights[-len(games) :] = settings.last_deal_weight
    return Samples(torch.cat(inputs), torch.cat(targets), weights)


def td_loss(value: Value, samples: Samples, settings: Settings) -> Tensor:
    logits = value(samples.inputs)
    errors = logits.sigmoid() - samples.targets
    differences = errors - errors.mean(dim=1, keepdim=True)
    # Cross-entropy corrects the shared error even where the sigmoid is saturated, as it is at first.
    cross_entropy = nn.functional.binary_cross_entropy_with_logits(logits, samples.targets, reduction="none")
    losses: Tensor = differences**2 + settings.shared_weight * cross_entropy / 4
    return (samples.weights[:, None] * losses).mean()


def train(rules: Rules, minutes: float, seed: int, settings: Settings) -> Value:
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    sim = Simulator(rules)
    opening = sim.observe(sim.start(TRAINING_DEALS[:1])).observations
    value = Value(rules, len(position_features(rules, opening).names))
    optimiser = torch.optim.AdamW(value.parameters(), weight_decay=0.02, fused=True)
    memory: deque[Samples] = deque(maxlen=settings.memory)
    memory.append(self_play(value, sim, settings, rng))  # This also compiles the kernels.
    wins: list[float] = []
    start = time.process_time()

    while (progress := (time.process_time() - start) / (60 * minutes)) < 1:
        optimiser.param_groups[0]["lr"] = settings.learning_rate * (1 - progress)
        for index in rng.integers(len(memory), size=settings.updates):
            samples = memory[index]
            minibatch = samples.pick(rng.integers(len(samples.inputs), size=settings.minibatch))
            optimiser.zero_grad()
            td_loss(value, minibatch, settings).backward()
            optimiser.step()

        samples = self_play(value, sim, settings, rng)
        memory.append(samples)
        wins += samples.targets[-settings.games :, 0].tolist()  # The last targets say whether a game was won.
        if len(wins) >= 5000:
            print(f"{progress:4.0%} won {np.mean(wins):.1%} of {len(wins):,} training games")
            wins.clear()
    return value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variant", nargs="?", default="titan", choices=VARIANTS)
    parser.add_argument("--minutes", type=float, default=5, help="minutes of processor time to train for")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--nodes", type=int, default=300, help="the search budget in the evaluation")
    parser.add_argument("--deals", type=int, default=6000, help="the number of deals to evaluate on")
    parser.add_argument("--split", default="test", choices=["test", "validation"], help="tune on validation")
    parser.add_argument("--workers", type=int, default=1, help="the number of processes for the evaluation")
    flags = parser.parse_args()

    torch.set_num_threads(1)  # More threads only slow down a network this small.
    rules = VARIANTS[flags.variant]
    value = train(rules, flags.minutes, flags.seed, Settings())
    search = partial(make_agent, "search", rules, nodes=flags.nodes)
    agents = {
        "hand-written score": search(value=partial(hand_written_score, rules)),
        "learned value": search(value=value.rate),
    }
    print(compare_agents(rules, agents, deals=flags.deals, split=flags.split, workers=flags.workers))


if __name__ == "__main__":
    main()
