"""Random play on all five variants with bounds checks on, watching for a lost card or growing memory.

python benchmarks/soak.py [steps]
"""

import os
import sys

os.environ["NUMBA_BOUNDSCHECK"] = "1"

import gymnasium as gym
import numpy as np
import psutil

from solitaire_env import sample_actions, split_board

GAMES = 1000
ROUND = 100  # steps of each batch between counts of the cards
ALLOWED_GROWTH = 20 * 2**20


def count_cards(observations):
    """(games, 52): each card's copies on the table, in the stock and on the foundations."""
    board = split_board(observations)
    table = np.hstack([board.tableau.reshape(GAMES, -1), board.reserve]) + 53 * np.arange(GAMES)[:, None]
    on_table = np.bincount(table.ravel(), minlength=53 * GAMES).reshape(GAMES, 53)[:, 1:]
    founded = (board.foundations[:, None] >= np.arange(1, 14)[:, None, None]).sum(axis=3)
    return on_table + board.unseen + founded.reshape(GAMES, 52)


def main(steps=100_000_000):
    ids = [env_id for env_id in gym.registry if env_id.startswith("solitaire/")]
    batches = [gym.make_vec(env_id, GAMES, deal_when=when) for env_id in ids for when in ("anytime", "stuck")]
    for index, envs in enumerate(batches):
        envs.reset(seed=index * GAMES)
    rng, memory, done = np.random.default_rng(0), [], 0
    while done < int(steps):
        for envs in batches:
            for _ in range(ROUND):
                observations, *_ = envs.step(sample_actions(envs.action_masks(), rng))
            done += ROUND * GAMES
            # A lost card stays lost until its game ends.
            if not (count_cards(observations) == 2).all():
                sys.exit(f"{envs.spec.id} lost a card within {done:,} steps")
        memory.append(psutil.Process().memory_info().rss)
    growth = memory[-1] - memory[len(memory) // 10]
    print(f"{done:,} steps, no card lost, memory grew by {growth / 2**20:.1f} MB")
    sys.exit(growth > ALLOWED_GROWTH)


if __name__ == "__main__":
    main(*sys.argv[1:])
