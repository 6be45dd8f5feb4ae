"""Whether the mistakes that reviews flag are real: the reported loss against the loss in play-outs.

    solitaire evaluate titan --agent ppo --deals 2000 --out ppo.jsonl.gz
    python benchmarks/mistakes.py ppo.jsonl.gz

It judges every round before the endgame as a review does, one game after another, until enough rounds are
flagged. Then `search` at 3,000 nodes continues from the agent's position and from the better plan's, on the
same new shuffles of the unseen cards. The measured loss is the difference in win rate.
"""

import argparse
from itertools import islice, pairwise
from pathlib import Path

import numpy as np

from solitaire_agents.analysis.judge import Judge
from solitaire_agents.analysis.rounds import split_into_rounds
from solitaire_agents.results.intervals import mean_interval
from solitaire_agents.results.replay import new_game
from solitaire_agents.search.boards import deal_rows
from solitaire_agents.search.probability import WinEstimator
from solitaire_agents.search.stocks import unseen_cards
from solitaire_agents.storage.results import read_results
from solitaire_env import Simulator, game_from_board

EDGES = (0.05, 0.1, 0.25, 1.01)


def flagged_rounds(rules, records):
    """Yield, for each mistake, the reported loss, the agent's afterstate and the better plan's afterstate."""
    sim = Simulator(rules)
    judge = Judge(rules)
    for record in records:
        game = split_into_rounds(sim, new_game(rules, record.deal), record.moves)
        for number, (start, end) in enumerate(zip(game.starts[:-1], game.ends, strict=False)):
            verdict = judge.judge(game, number)
            if verdict.is_mistake:
                planned = split_into_rounds(sim, game_from_board(start, rules), verdict.plan)
                yield verdict.loss, end, planned.ends[0]


def play_out(estimator, afterstate, stocks):
    first, *others = np.hsplit(stocks, stocks.shape[1] // 8)
    boards = deal_rows(estimator.rules, np.tile(afterstate, (len(stocks), 1)), first)
    for rows in others:
        found, chosen = estimator.choose(boards)
        boards = deal_rows(estimator.rules, found.boards[chosen], rows)
    return estimator.estimate(boards, 1).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--shuffles", type=int, default=64)
    flags = parser.parse_args()

    header, records = read_results(flags.file)
    estimator = WinEstimator(header.env.rules)
    rng = np.random.default_rng(0)
    losses = []
    for loss, played, better in islice(flagged_rounds(header.env.rules, records), flags.rounds):
        stocks = rng.permuted(np.tile(unseen_cards(played), (flags.shuffles, 1)), axis=1)
        losses.append((loss, play_out(estimator, better, stocks) - play_out(estimator, played, stocks)))
    claimed, measured = np.array(losses).T
    for low, high in [*pairwise(EDGES), (EDGES[0], EDGES[-1])]:
        chosen = (low <= claimed) & (claimed < high)
        interval = " to ".join(f"{limit:.3f}" for limit in mean_interval(measured[chosen]))
        print(
            f"claimed {low} to {min(high, 1)}: {chosen.sum()} rounds, mean {claimed[chosen].mean():.3f}, "
            f"measured {measured[chosen].mean():.3f} ({interval})"
        )


if __name__ == "__main__":
    main()
