"""What the single, the vector and the SB3 env have in common."""

import numpy as np

from ..engine._memory import OwnsMemory
from ..engine._moves import Move
from ..engine._rules import Rules
from ._batch import Batch


class BatchOwner(OwnsMemory):
    """An env that plays a `Batch`. Assigning one of these attributes takes effect or raises."""

    _batch: Batch
    _np_random: np.random.Generator | None
    _np_random_seed: int | None

    @property
    def rules(self) -> Rules:
        """The rules in force."""
        return self._batch.rules

    @property
    def moves(self) -> tuple[Move, ...]:
        """The `Move` that each action is."""
        return self._batch.moves

    @property
    def np_random(self) -> np.random.Generator:
        """Gymnasium's generator. Assigning one seeds the series of deals from it."""
        return super().np_random  # type: ignore[misc, no-any-return]

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        for slot, seed in enumerate(generator.integers(2**63, size=len(self._batch)).tolist()):
            self._batch.seed(slot, seed)
        self._np_random, self._np_random_seed = generator, -1
