"""The steps of a vector env with NumPy arrays in and out."""

from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode

from ..actions import check_batch_actions
from ..core.batch import Batch
from ..core.step import NO_RESET, SAME_STEP, Flags, StepBuffers
from .stepper import Stepper, StepResult


class ArrayStepper(Stepper):
    """Gives the arrays that Gymnasium's `SyncVectorEnv` would give."""

    def __init__(self, batch: Batch, autoreset_mode: AutoresetMode, threads: int, copy: bool) -> None:
        super().__init__(batch, autoreset_mode, threads, copy)
        self._reused = None if copy else batch.new_buffers()
        self._all_games = np.ones(len(batch), np.bool_)

    def step(self, actions: Any) -> StepResult:
        checked = check_batch_actions(self.batch, actions)
        if self._mode == NO_RESET:
            self._refuse_finished_games()
        buffers = self.batch.new_buffers(self._reused)
        final = self.batch.new_buffers() if self._mode == SAME_STEP else None
        self.batch.step(checked, buffers, self._mode, final, self._threads)
        self._count_masked_actions(buffers)
        info = _with_presence(buffers.info(), self._all_games)
        if final is not None:
            info |= _final_entries(final, buffers.terminated | buffers.truncated)
        return buffers.observations, buffers.rewards, buffers.terminated, buffers.truncated, info

    def observe(self, was_reset: Flags) -> tuple[Any, dict[str, Any]]:
        buffers = self.batch.observe(self.batch.new_buffers(self._reused))
        if was_reset.all():
            return buffers.observations, _with_presence(buffers.info(), was_reset)
        return buffers.observations, _partial_info(buffers, was_reset)

    def masks(self) -> Flags:
        return self.batch.masks()

    def _refuse_finished_games(self) -> None:
        episodes = self.batch.read()
        is_over = episodes["terminated"] | episodes["truncated"]
        if is_over.any():
            raise ResetNeeded(f"game {is_over.argmax()} is over; reset it with options['reset_mask']")


def _with_presence(info: dict[str, Any], present: Flags) -> dict[str, Any]:
    """Add Gymnasium's `_key` for each key of `info`, which says which games have that key."""
    return info | {f"_{key}": present.copy() for key in info}


def _partial_info(buffers: StepBuffers, present: Flags) -> dict[str, Any]:
    """A copy of the info in which the rows of games that are not `present` are zero."""
    info = {}
    for key, values in buffers.info().items():
        info[key] = np.zeros_like(values)
        info[key][present] = values[present]
    return _with_presence(info, present)


def _final_entries(final: StepBuffers, ended: Flags) -> dict[str, Any]:
    """The last observations and infos of the games that ended. If none ended, there are no entries."""
    if not ended.any():
        return {}
    observations = np.full(len(ended), None, object)
    for slot in np.flatnonzero(ended):
        observations[slot] = final.observations[slot].copy()
    return _with_presence({"final_obs": observations, "final_info": _partial_info(final, ended)}, ended)
