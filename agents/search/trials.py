"""Trials: short searches from positions just dealt to, and the results to expect from them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solitaire_env.features.measures import CARDS_UP, Floats

from .scores import DEALING_SCALE
from .strategies import Trial
from .tree import Indices, Positions, Tree
from .value import Value

PER_BUCKET = 4


class Outcomes(NamedTuple):
    """A row for each trial."""

    results: NDArray[np.float64]
    """From 0 to 1."""
    sizes: Indices
    positions: Positions
    """The shortlist to deal from next."""
    logits: Floats
    """Those positions' ratings, and −inf where there are no more."""


def rate(value: Value | None, positions: Positions, scores: Floats) -> Floats:
    """The logits of the results of dealing from `positions`: by the value, or else by their scores."""
    return value(positions) if value else DEALING_SCALE * scores


def sigmoid(logits: Floats) -> NDArray[np.float64]:
    chances: NDArray[np.float64] = 1 / (1 + np.exp(-logits, dtype=np.float64))
    return chances


def run_trials(tree: Tree, value: Value | None, dealt: Positions, trial: Trial) -> Outcomes:
    """Search from each of `dealt`, whose stocks are equal.

    In the endgame a win is 1. Short of that, coming close earns up to 0.65, which says far more than 0 would.
    A pruned search that runs out of positions earns nothing.
    """
    if dealt["stock_size"][0]:
        positions, logits, sizes, _ = tree.survey(
            dealt, trial.nodes, trial.shortlist, PER_BUCKET, pruned=trial.pruned
        )
        found = logits > -np.inf
        logits[found] = rate(value, positions.compress(found.ravel()), logits[found])
        return Outcomes(sigmoid(logits.max(axis=1)), sizes, positions, logits)
    positions, scores, sizes, won = tree.survey(dealt, trial.endgame_nodes, 1, 1, pruned=trial.pruned)
    closeness = scores[:, 0] / (tree.scores.endgame[CARDS_UP] * tree.rules.deck_size)
    credit = (closeness + 0.25).clip(0, 0.65) * ((sizes >= trial.endgame_nodes) | (not trial.pruned))
    return Outcomes(np.where(won, 1.0, credit.astype(np.float64)), sizes, positions[:, :0], scores[:, :0])
