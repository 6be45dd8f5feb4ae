"""Boards from the middle of games, for the tests of functions and networks that read the cards."""

import numpy as np

from solitaire_env import Simulator, sample_actions


def played_boards(rules, count, **options):
    """`count` boards of unfinished games and their bool masks, after different numbers of random moves."""
    sim, rng = Simulator(rules, **options), np.random.default_rng(0)
    step = sim.observe(sim.start(range(1_000_000, 1_000_000 + count)))
    boards, masks = step.observations.copy(), step.masks.astype(bool)
    for first_game in np.linspace(0, count, 60, dtype=int):
        step = sim.step(step.states, sample_actions(step.masks, rng))
        goes_on = step.masks.any(axis=1) & (np.arange(count) >= first_game)
        boards[goes_on], masks[goes_on] = step.observations[goes_on], step.masks[goes_on]
    return boards, masks
