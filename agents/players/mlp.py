"""The agent that plays a run of `--config mlp`, without torch."""

import numpy as np
from numpy.typing import NDArray

from solitaire_env.engine.checks import InputError

from ..inference import Floats, run_layers
from .agent import Games, Masks, Observations
from .policy import PolicyAgent


class MlpAgent(PolicyAgent):
    """Plays the most probable allowed action of SB3's standard `MlpPolicy`."""

    def act(self, observations: Observations, masks: Masks, games: Games) -> NDArray[np.int64]:
        actions: NDArray[np.int64] = self.scores(observations, masks).argmax(axis=1)
        return actions

    def _logits(self, observations: Observations, masks: Masks) -> Floats:
        return run_layers(self._layers, self._inputs(observations), "tanh")

    def _values(self, observations: Observations) -> Floats:
        return run_layers(self._critic, self._inputs(observations), "tanh")

    def _inputs(self, rows: Observations) -> Floats:
        size = len(self._layers[0][0])
        if rows.shape[1] != size or not np.isfinite(rows).all():
            raise InputError(f"expected 'onehot' observations of {size} finite numbers, not {rows.shape}")
        return np.ascontiguousarray(rows, np.float32)
