"""The agent that plays a move-scoring network, without torch."""

import numpy as np
from numpy.typing import NDArray

from solitaire_env.board.candidates import Candidates, find_candidates
from solitaire_env.board.checks import check_boards
from solitaire_env.board.reading import read_positions
from solitaire_env.features.dense import (
    BASIC,
    EXTENDED,
    Widths,
    columns_of,
    describe_moves,
    describe_positions,
)

from ..inference import Floats, add_products, run_layers
from .agent import Games, Masks, Observations
from .policy import PolicyAgent

_NON_CANDIDATE_PENALTY = 20
"""How far below the lowest candidate's logit the other allowed moves are. Their probability is almost 0."""


class MoveScoringAgent(PolicyAgent):
    """Plays the move to which a `MoveScoringPolicy` gives the highest score."""

    @property
    def _widths(self) -> Widths:
        """The numbers of features that the network was trained with."""
        first_matrix, _ = self._layers[0]
        return BASIC if len(first_matrix) == BASIC.moves else EXTENDED

    def act(self, observations: Observations, masks: Masks, games: Games) -> NDArray[np.int64]:
        found = find_candidates(self.rules, observations, masks)
        return found.best(self._score(found))

    def _logits(self, observations: Observations, masks: Masks) -> Floats:
        found = find_candidates(self.rules, check_boards(observations), masks)
        scores = self._score(found)
        rows = np.arange(len(observations))
        lowest_scores = np.minimum.reduceat(scores, found.offsets[:-1])
        logits: Floats = (lowest_scores[:, None] - _NON_CANDIDATE_PENALTY).repeat(masks.shape[-1], axis=1)
        logits[rows.repeat(np.diff(found.offsets)), found.actions] = scores
        # Raise the played action's logit to the next float, so that `argmax` agrees with `act` in a tie.
        played = found.best(scores)
        logits[rows, played] = np.nextafter(logits[rows, played], np.float32(np.inf))
        return logits

    def _values(self, observations: Observations) -> Floats:
        positions = read_positions(self.rules, check_boards(observations))
        return run_layers(self._critic, describe_positions(self.rules, positions, self._widths), "relu")

    def _score(self, found: Candidates) -> Floats:
        """The score of each move. The first layer's sums over the position's features are computed once."""
        features = describe_moves(self.rules, found, self._widths)
        columns = columns_of(self._widths)
        (matrix, bias), *other_layers = self._layers
        sums = bias[None].repeat(len(found.positions), axis=0)
        add_products(features[found.offsets[:-1]], matrix, columns.shared, sums)
        sums = sums.repeat(np.diff(found.offsets), axis=0)
        add_products(features, matrix, columns.own, sums)
        return run_layers(other_layers, sums, "relu", hidden=True)[:, 0]
