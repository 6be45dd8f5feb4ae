"""Refine one weighted score of agents/search/heuristics.py on validation deals, and print its new weights.

    python benchmarks/tune_scores.py VARIANT greedy|dealing|heuristic|endgame [GENERATIONS]

A small evolution strategy: it tries mirrored changes to the weights, each pair on deals of its own.
"""

import sys

import numpy as np

from solitaire_agents import evaluate_agent
from solitaire_agents.search.heuristics import scores_for
from solitaire_env import VALIDATION_DEALS, Rules
from solitaire_env.features.measures import MEASURES

PAIRS = 20
DEALS = 50
FIRST_DEAL = VALIDATION_DEALS[10_000]  # The deals before it are used to choose checkpoints.


def main(variant, score, generations="20"):
    rng = np.random.default_rng(0)
    generations = int(generations)
    live = getattr(scores_for(Rules.of(variant)), score)  # Changing this array changes the agents' score.
    agent = {"agent": "greedy"} if score == "greedy" else {"agent": "search", "nodes": 400}

    def result(weights, first_deal):
        live[:] = weights
        played = evaluate_agent(variant, **agent, deals=DEALS, first_deal=first_deal, max_episode_steps=500)
        return played.win_rate + played.mean_foundation_cards / 104

    weights = live.astype(float)
    spread = 0.3 * (abs(weights) + abs(weights).mean() / 2)
    for generation in range(generations):
        changes = rng.normal(size=(PAIRS, len(weights))) * spread
        starts = FIRST_DEAL + (generation * PAIRS + np.arange(PAIRS)) * DEALS
        results = np.array(
            [
                [result(weights + sign * change, first) for sign in (1, -1)]
                for change, first in zip(changes, starts, strict=True)
            ]
        )
        gains = results[:, 0] - results[:, 1]
        weights += 1.5 * (1.2 - generation / generations) * gains @ changes / (PAIRS * gains.std() + 1e-9)
        print(f"generation {generation}: {results.mean():.3f}", file=sys.stderr)
    print(", ".join(f"{name}={weight:.3g}" for name, weight in zip(MEASURES, weights, strict=True)))


if __name__ == "__main__":
    main(*sys.argv[1:])
