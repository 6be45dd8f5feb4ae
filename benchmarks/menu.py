"""What the menu gives away and what it costs: always its first row, and `ppo` held to its moves.

python benchmarks/menu.py [deals]
"""

import sys

import numpy as np

from solitaire_agents import evaluate_agent, make_agent
from solitaire_agents.evaluation.statistics import paired_difference, wilson
from solitaire_env import VARIANTS, EnvOptions, Simulator
from solitaire_env.envs.batch import Batch
from solitaire_env.envs.options import MAX_EPISODE_STEPS


def first_row(observations, masks):
    return np.zeros(len(observations), int)


def held_to_the_menu(rules, deals):
    """Which deals `ppo` wins when it sees the board, and may choose only among the menu's rows."""
    ppo, sim, games = make_agent("ppo", rules), Simulator(rules), np.arange(deals)
    batch = Batch(rules, EnvOptions(observation="menu"), deals, MAX_EPISODE_STEPS)
    batch.start(games, games.tolist())
    won = np.zeros(deals, bool)
    while len(games):
        full = sim.observe(batch.states())
        rows = np.stack(
            [batch.table_actions(np.full(len(games), row)) for row in range(batch.action_count)], 1
        )
        scores = np.take_along_axis(ppo.scores(full.observations, full.masks), rows, axis=1)
        batch.step(scores.argmax(axis=1), buffers := batch.new_buffers())
        won[games] = buffers.is_success
        games = games[batch.drop(np.flatnonzero(buffers.terminated | buffers.truncated))]
    return won


def main(deals=2000):
    for variant in ("titan", "imperial-guards"):
        print(evaluate_agent(variant, first_row, deals=deals, env_options={"observation": "menu"}))
        print(free := evaluate_agent(variant, "ppo", deals=deals))
        held = held_to_the_menu(VARIANTS[variant], deals)
        gap = paired_difference(held, free.won)
        print(
            f"held to the menu: {held.mean():.1%}",
            "({:.1%} to {:.1%}),".format(*wilson(int(held.sum()), deals)),
            f"a difference of {gap.difference:+.1%}",
            "({:+.1%} to {:+.1%})".format(*gap.ci95),
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
