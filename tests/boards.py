"""Boards from the middle of games, for the tests of functions and networks that read the cards."""

import numpy as np

from solitaire_env import Simulator, sample_actions


def played_boards(rules, count, **options):
    """`count` boards and their bool masks, after different numbers of random moves."""
    sim, rng = Simulator(rules, **options), np.random.default_rng(0)
    step = sim.observe(sim.start(range(1_000_000, 1_000_000 + count)))
    boards, masks = step.observations.copy(), step.masks.astype(bool)
    for moves in np.linspace(0, count, 60, dtype=int):
        step = sim.step(step.states, sample_actions(step.masks, rng))
        boards[moves:], masks[moves:] = step.observations[moves:], step.masks[moves:]
    return boards, masks
