"""The base class of the vector env's two ways to step a batch: into NumPy arrays, or into tensors."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from ..core.batch import Batch
from ..core.step import NEXT_STEP, NO_RESET, SAME_STEP, Flags, StepBuffers
from .mask_warning import MaskWarning

StepResult = tuple[Any, Any, Any, Any, dict[str, Any]]

_STEP_MODES = {
    AutoresetMode.NEXT_STEP: NEXT_STEP,
    AutoresetMode.SAME_STEP: SAME_STEP,
    AutoresetMode.DISABLED: NO_RESET,
}


class Stepper(ABC):
    """Steps a batch, and gives the results in Gymnasium's vector format.

    A pickle holds the arguments of the constructor, and none of the reused outputs.
    """

    device: Any = None

    def __init__(self, batch: Batch, autoreset_mode: AutoresetMode, threads: int, copy: bool) -> None:
        self.batch = batch
        self.autoreset_mode = autoreset_mode
        self._mode = _STEP_MODES[autoreset_mode]
        self._threads = threads
        self._copy = copy
        self._mask_warning = MaskWarning(batch.rules)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.batch, self.autoreset_mode, self._threads, self._copy)

    @abstractmethod
    def step(self, actions: Any) -> StepResult:
        """Check the actions, and play one in each game."""

    @abstractmethod
    def observe(self, was_reset: Flags) -> tuple[Any, dict[str, Any]]:
        """The result of a reset: the observations of all games, and an info that is zero for other games.

        Of the outputs that steps reuse, it overwrites only the observations and the masks, with the current
        values of all games.
        """

    @abstractmethod
    def masks(self) -> Any:
        """The current action masks, as booleans in new memory."""

    def _count_masked_actions(self, buffers: StepBuffers) -> None:
        self._mask_warning.count(len(buffers.illegal_action), int(np.count_nonzero(buffers.illegal_action)))
