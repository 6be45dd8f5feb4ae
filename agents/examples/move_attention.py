"""A network in which the moves of a position attend to each other, against the default at equal steps.

    python -m solitaire_agents.examples.move_attention titan --steps 1000000 --seeds 3 --workers 2

The default network scores each move by itself. This one lets a move's score depend on its alternatives.
"""

import argparse
from pathlib import Path

import torch
from torch import Tensor, nn

from solitaire_agents import compare_agents, train_agent
from solitaire_agents.networks import PolicyNetwork
from solitaire_env import TEST_DEALS, VARIANTS, EnvOptions, Rules, split_features

MOVE_FEATURES = 107
POSITION_FEATURES = 199
FIRST_DEAL = 20_000  # The first test deals influenced the width of the default network.


class MoveAttention(PolicyNetwork):
    observation = "features"
    supports_bfloat16 = True
    supports_cuda_graphs = True

    def __init__(self, rules: Rules, options: EnvOptions, *, width: int = 32, heads: int = 2) -> None:
        super().__init__(rules, options)
        self.heads = heads
        self.embed_move = nn.Linear(MOVE_FEATURES, width)
        self.embed_position = nn.Linear(POSITION_FEATURES, width)
        self.project = nn.Linear(width, 3 * width)
        self.score = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU(), nn.Linear(width, 1))
        self.critic = nn.Sequential(
            nn.Linear(POSITION_FEATURES, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, 1)
        )

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        parts = split_features(observations)
        moves = (self.embed_move(parts.moves) + self.embed_position(parts.position)[:, None]).relu()
        # Each of the three has shape (games, heads, moves, width / heads).
        queries, keys, values = self.project(moves).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = nn.functional.scaled_dot_product_attention(queries, keys, values, masks[:, None, None])
        alternatives = attended.transpose(1, 2).flatten(2)
        logits = self.score(torch.cat([moves, alternatives], dim=2))[..., 0]
        return logits, self.critic(parts.position)[:, 0]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("variant", choices=list(VARIANTS))
    parser.add_argument("--steps", type=int, default=1_000_000, help="the length of each run")
    parser.add_argument("--seeds", type=int, default=3, help="the number of runs of each network")
    parser.add_argument("--deals", type=int, default=2000, help="the number of test deals")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("runs/move-attention"))
    flags = parser.parse_args(arguments)

    runs = {}
    for name, policy in {"default": None, "attention": MoveAttention}.items():
        runs[name] = train_agent(
            flags.variant,
            policy=policy,
            steps=flags.steps,
            seeds=range(flags.seeds),
            overrides={"validation.deals": min(flags.deals, 20)},
            out=flags.out / name,
            resume=True,
            workers=flags.workers,
            progress=True,
        )
    deals = TEST_DEALS[FIRST_DEAL:][: flags.deals]
    print(compare_agents(flags.variant, runs, deals=deals, workers=flags.workers))


if __name__ == "__main__":
    main()
