"""Learn the value of afterstates by temporal differences, and hand it to `search`.

An afterstate is a position to deal from. Its target is the value of the best afterstate that a search finds
after the next deal, or after the last deal, whether a search wins. The variance of a deal exceeds the value
difference between a round's afterstates. So each row of cards is dealt onto several siblings, and the loss is
mostly about the differences between them, in which that variance cancels.

python -m solitaire_agents.examples.afterstate_td titan --minutes 5
"""

import argparse
import time
from collections import deque
from dataclasses import dataclass
from functools import partial
from typing import Any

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
    """Played side by side between updates."""
    nodes: int = 200
    endgame_nodes: int = 2000
    candidates: int = 12
    """Afterstates that the network rates in each round."""
    siblings: int = 3
    """Afterstates that each row is dealt onto: the best, and others to compare it with."""
    shared_weight: float = 0.1
    """The weight of the error that siblings share, which is mostly the luck of the row."""
    last_deal_weight: float = 0.15
    """The last deal's targets are wins and losses, which are much noisier than values."""
    memory: int = 60
    """The number of recent batches of games that minibatches are drawn from."""
    updates: int = 40
    """For each batch of games."""
    minibatch: int = 192
    learning_rate: float = 2e-3
    """At the start. It falls to 0."""


def hand_written_score(rules: Rules, boards: Boards) -> Any:
    """A search of one node finds only the board itself. The factor makes its score roughly a logit."""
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
        features = position_features(self.rules, boards).features
        return torch.from_numpy(np.column_stack([hand_written_score(self.rules, boards), features]))

    def forward(self, inputs: Tensor) -> Tensor:
        features = inputs[..., 1:]
        logits: Tensor = inputs[..., 0] + (self.linear(features) + self.deep(features))[..., 0]
        return logits

    @torch.no_grad()
    def rate(self, boards: Boards) -> Any:
        """The value function that `search` takes: boards in, logits out."""
        return self(self.describe(boards)).numpy()


@torch.no_grad()
def self_play(value: Value, sim: Simulator, settings: Settings, rng: np.random.Generator) -> list[Tensor]:
    """Play a batch of games. Returns the siblings' inputs, their targets, and a weight for each deal."""
    games = np.arange(settings.games)
    boards = sim.observe(sim.start(TRAINING_DEALS.start + rng.integers(2**62, size=len(games)))).observations
    inputs: list[Tensor] = []
    targets: list[Tensor] = []
    while split_board(boards[0]).stock_size:
        found = afterstates(value.rules, boards, nodes=settings.nodes, count=settings.candidates)
        described = value.describe(found.boards)
        # A table with a row for each board. A board with few afterstates repeats them.
        rows = found.offsets[:-1, None] + np.arange(settings.candidates) % np.diff(found.offsets)[:, None]
        logits = value(described)[rows]
        if inputs:
            targets.append(logits.amax(dim=1).sigmoid().reshape(len(games), -1))
            rows, logits = rows[:: settings.siblings], logits[:: settings.siblings]

        # Each game goes on from its first sibling, which is its best afterstate.
        keys = rng.random(rows.shape)
        keys[games, logits.argmax(dim=1)] = -1
        siblings = np.take_along_axis(rows, keys.argsort(axis=1)[:, : settings.siblings], axis=1)
        inputs.append(described[siblings])
        seeds = rng.integers(2**63, size=len(games)).repeat(settings.siblings)  # the same row for siblings
        states = sim.from_observations(found.boards[siblings.ravel()], seeds)
        boards = sim.step(states, np.full(len(states), sim.action_space.n - 1)).observations

    won = afterstates(value.rules, boards, nodes=settings.endgame_nodes).won
    targets.append(torch.tensor(won, dtype=torch.float32).reshape(len(games), -1))
    weights = torch.ones(len(games) * len(targets))
    weights[-len(games) :] = settings.last_deal_weight
    return [torch.cat(inputs), torch.cat(targets), weights]


def train(rules: Rules, minutes: float, seed: int, settings: Settings) -> Value:
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    sim = Simulator(rules)
    opening = sim.observe(sim.start(TRAINING_DEALS[:1])).observations
    value = Value(rules, len(position_features(rules, opening).names))
    optimiser = torch.optim.AdamW(value.parameters(), weight_decay=0.02, fused=True)
    memory = deque([self_play(value, sim, settings, rng)], settings.memory)  # This also compiles the kernels.
    wins: list[float] = []
    start = time.process_time()

    while (remaining := 1 - (time.process_time() - start) / (60 * minutes)) > 0:
        optimiser.param_groups[0]["lr"] = settings.learning_rate * remaining
        for batch in rng.integers(len(memory), size=settings.updates):
            chosen = rng.integers(len(memory[batch][0]), size=settings.minibatch)
            inputs, targets, weights = (part[chosen] for part in memory[batch])
            logits = value(inputs)
            errors = logits.sigmoid() - targets
            differences = errors - errors.mean(dim=1, keepdim=True)
            # Cross-entropy corrects the level even where the sigmoid is saturated, as it is at the start.
            level = nn.functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
            loss = weights[:, None] * (differences**2 + settings.shared_weight * level / 4)
            optimiser.zero_grad()
            loss.mean().backward()
            optimiser.step()

        memory.append(self_play(value, sim, settings, rng))
        wins += memory[-1][1][-settings.games :, 0].tolist()
        if len(wins) >= 5000:
            print(f"{1 - remaining:4.0%} won {np.mean(wins):.1%} of {len(wins):,} training games")
            wins.clear()
    return value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variant", nargs="?", default="titan", choices=VARIANTS)
    parser.add_argument("--minutes", type=float, default=5, help="of processor time")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--nodes", type=int, default=300, help="the budget of both searches")
    parser.add_argument("--deals", type=int, default=6000, help="to evaluate on")
    parser.add_argument("--split", default="test", choices=["test", "validation"], help="tune on validation")
    parser.add_argument("--workers", type=int, default=1, help="to evaluate on")
    flags = parser.parse_args()

    torch.set_num_threads(1)  # More threads only slow down a network this small.
    rules = VARIANTS[flags.variant]
    value = train(rules, flags.minutes, flags.seed, Settings())
    values = {"hand-written score": partial(hand_written_score, rules), "learned value": value.rate}
    agents = {name: make_agent("search", rules, nodes=flags.nodes, value=one) for name, one in values.items()}
    print(compare_agents(rules, agents, deals=flags.deals, split=flags.split, workers=flags.workers))


if __name__ == "__main__":
    main()
