"""Random play on all five variants with bounds checks, to detect a lost card or a memory leak.

python benchmarks/soak.py [steps]
"""

import os
import sys

os.environ["NUMBA_BOUNDSCHECK"] = "1"

import gymnasium as gym
import numpy as np
import psutil

from solitaire_env import sample_actions
from solitaire_env.board.checks import check_boards

GAMES = 1000
ROUND = 100  # steps of one batch before the next has its turn
ALLOWED_GROWTH = 20 * 2**20


def main(steps=100_000_000):
    ids = [env_id for env_id in gym.registry if env_id.startswith("solitaire/")]
    ids = [env_id for env_id in ids if "Menu" not in env_id and "Text" not in env_id]
    batches = [gym.make_vec(env_id, GAMES, deal_when=when) for env_id in ids for when in ("anytime", "stuck")]
    for index, envs in enumerate(batches):
        envs.reset(seed=index * GAMES)
    rng = np.random.default_rng(0)
    memory = []
    done = 0
    while done < int(steps):
        for envs in batches:
            for _ in range(ROUND):
                observations, *_ = envs.step(sample_actions(envs.action_masks(), rng))
                check_boards(observations)  # raises unless each board has two of every card
            done += ROUND * GAMES
        memory.append(psutil.Process().memory_info().rss)
    growth = memory[-1] - memory[len(memory) // 10]
    print(f"{done:,} steps, no card lost, memory grew by {growth / 2**20:.1f} MB")
    sys.exit(growth > ALLOWED_GROWTH)


if __name__ == "__main__":
    main(*sys.argv[1:])
