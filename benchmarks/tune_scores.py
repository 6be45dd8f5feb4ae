"""Refine the weighted scores in agents/_features/scores.py, on validation deals, and print the new weights.

    python benchmarks/tune_scores.py titan greedy|dealing|endgame [generations]

A small evolution strategy: each generation tries mirrored changes to the weights on fresh deals.
"""

import sys

import numpy as np

from solitaire_agents._evaluation.games import Setting, play_games
from solitaire_agents._features import scores
from solitaire_agents._features.measures import MEASURES
from solitaire_agents._players.baselines import GreedyAgent
from solitaire_agents._search.judge import make_judge
from solitaire_agents._search.tree import NO_NODE, Tree, deal_to
from solitaire_env import VALIDATION_DEALS, EnvOptions, Game, Rules
from solitaire_env.engine._game import game_arrays

PAIRS = 10
DEALS = 100
ENDGAME_NODES = 3000


def reach_endgame(tree, deal):
    position, deck = game_arrays(Game(tree.rules, deal=deal))
    while position["stock_size"][0]:
        tree.search(position, 120)
        position = deal_to(tree.rules, tree.nodes.positions[tree.best(1)], deck)
    return position


def greedy_trial(rules, deals):
    def trial():
        records = play_games(Setting(rules, EnvOptions(), 500), GreedyAgent(rules, EnvOptions()), deals)
        return np.mean([(record.outcome == "won") + record.foundation_cards / 104 for record in records])

    return trial


def dealing_trial(rules, deals):
    def trial():
        tree, total = Tree(rules, make_judge(rules, None)), 0
        for deal in deals:
            tree.search(reach_endgame(tree, deal), ENDGAME_NODES // 2)
            total += tree.nodes.positions["foundations"][: tree.size].sum(axis=(1, 2)).max() / 104
        return total / len(deals)

    return trial


def endgame_trial(rules, deals):
    tree = Tree(rules, make_judge(rules, None))
    endgames = [reach_endgame(tree, deal) for deal in deals]

    def trial():
        tree.judge, total = make_judge(rules, None), 0
        for endgame in endgames:
            tree.search(endgame, ENDGAME_NODES)
            total += (tree.winner != NO_NODE) * (2 - tree.size / ENDGAME_NODES)
        return total / len(deals)

    return trial


def main(variant, score, generations="30"):
    rules, rng = Rules.of(variant), np.random.default_rng(0)
    table = getattr(scores, score.upper())
    make_trial = {"greedy": greedy_trial, "dealing": dealing_trial, "endgame": endgame_trial}[score]
    weights = table[rules.move_runs].astype(float)
    for generation in range(int(generations)):
        trial = make_trial(rules, VALIDATION_DEALS[10_000 + generation * DEALS :][:DEALS])
        changes = rng.normal(size=(PAIRS, len(weights))) * (0.08 + 0.3 * abs(weights))
        results = np.zeros((PAIRS, 2))
        for pair, side in np.ndindex(results.shape):
            table[rules.move_runs] = (weights + changes[pair] * (1 - 2 * side)).astype(np.float32)
            results[pair, side] = trial()
        gains = results[:, 0] - results[:, 1]
        weights += 1.5 * (1.2 - generation / int(generations)) * gains @ changes / (PAIRS * gains.std() + 1e-9)
        print(f"generation {generation}: {results.mean():.3f}", file=sys.stderr)
    print(", ".join(f"{name}={weight:.2f}" for name, weight in zip(MEASURES, weights, strict=True)))


if __name__ == "__main__":
    main(*sys.argv[1:])
