"""Measure how much the menu's order helps a player, and how much its limit on the moves costs.

The first figure is the win rate of always choosing the first row. The second compares the `ppo` agent on all
moves with the same agent restricted to the menu's moves.

python benchmarks/menu.py [deals]
"""

import sys

import numpy as np

from solitaire_agents import evaluate_agent, make_agent
from solitaire_agents.results.differences import paired_difference
from solitaire_agents.results.intervals import wilson
from solitaire_env import VARIANTS, EnvOptions, Simulator
from solitaire_env.core.batch import Batch
from solitaire_env.core.options import MAX_EPISODE_STEPS
from solitaire_env.planning.states import save_states


def first_row(observations, masks):
    return np.zeros(len(observations), int)


def wins_of_restricted_ppo(rules, deals):
    """Return which deals `ppo` wins when it sees the board but may choose only among the menu's moves."""
    ppo = make_agent("ppo", rules)
    simulator = Simulator(rules)
    batch = Batch(rules, EnvOptions(observation="menu"), deals, MAX_EPISODE_STEPS)
    unfinished = np.arange(deals)
    batch.start(unfinished, unfinished.tolist())
    won = np.zeros(deals, bool)
    while len(unfinished):
        boards = simulator.observe(save_states(batch))
        scores = ppo.scores(boards.observations, boards.masks)
        # For each row of the menu, this is the action that makes the same move in the env without a menu.
        actions = [batch.table_actions(np.full(len(unfinished), row)) for row in range(batch.action_count)]
        row_scores = np.take_along_axis(scores, np.stack(actions, axis=1), axis=1)
        buffers = batch.new_buffers()
        batch.step(row_scores.argmax(axis=1), buffers)
        won[unfinished] = buffers.is_success
        finished = np.flatnonzero(buffers.terminated | buffers.truncated)
        unfinished = unfinished[batch.drop(finished)]
    return won


def main(deals=2000):
    for variant in ("titan", "imperial-guards"):
        print(evaluate_agent(variant, first_row, deals=deals, env_options={"observation": "menu"}))
        unrestricted = evaluate_agent(variant, "ppo", deals=deals)
        print(unrestricted)
        won = wins_of_restricted_ppo(VARIANTS[variant], deals)
        gap = paired_difference(won, unrestricted.won)
        print(
            f"restricted to the menu: {won.mean():.1%}",
            "({:.1%} to {:.1%}),".format(*wilson(int(won.sum()), deals)),
            f"a difference of {gap.difference:+.1%}",
            "({:+.1%} to {:+.1%})".format(*gap.ci95),
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
