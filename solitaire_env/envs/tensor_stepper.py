"""The steps of a vector env with torch tensors in and out."""

from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium.vector import AutoresetMode
from torch import Tensor

from ..actions import check_action_shape, check_batch_actions
from ..core.batch import Batch
from ..core.step import SAME_STEP, Flags, StepBuffers
from ..engine.checks import InputError, require_extra, to_numpy
from .devices import check_device
from .stepper import Stepper, StepResult


class _StepMemory(NamedTuple):
    """All the memory that a step writes. The buffers are NumPy arrays if the games are on the CPU."""

    buffers: StepBuffers
    all_games: Tensor
    final: StepBuffers | None = None
    ended: Tensor | None = None


class TensorStepper(Stepper):
    """On CUDA, the games are stepped on the GPU. Otherwise they are stepped into memory that torch shares."""

    # A tensor that is created in inference mode cannot be written outside it.
    @torch.inference_mode(False)
    def __init__(
        self, batch: Batch, autoreset_mode: AutoresetMode, threads: int, copy: bool, device: Any
    ) -> None:
        self.device = check_device(device)
        self._on_cpu = _steps_on_cpu(self.device)
        if not self._on_cpu:
            batch = _on_gpu(batch, self.device)
            self._actions = torch.zeros(len(batch), dtype=torch.int64, device=self.device)
        super().__init__(batch, autoreset_mode, threads, copy)
        self._reused = None if copy else self._new_memory()

    def __reduce__(self) -> tuple[Any, ...]:
        constructor, arguments = super().__reduce__()
        return constructor, (*arguments, self.device)

    def step(self, actions: Any) -> StepResult:
        actions = self._copy_actions(self._check_actions(actions))
        memory = self._new_memory() if self._reused is None else self._reused
        if memory.final is not None:
            for values in (memory.final.observations, *memory.final.info().values()):
                values[...] = 0
        self.batch.step(actions, memory.buffers, self._mode, memory.final, self._threads)
        if self._on_cpu:  # On a GPU, counting would make the step wait for its results.
            self._count_masked_actions(memory.buffers)
        tensors = self._as_tensors(memory.buffers)
        info = _with_presence(tensors.info(), memory.all_games)
        if memory.final is not None:
            final = self._as_tensors(memory.final)
            ended = torch.logical_or(tensors.terminated, tensors.truncated, out=memory.ended)
            entries = {"final_obs": final.observations, "final_info": _with_presence(final.info(), ended)}
            info |= _with_presence(entries, ended)
        return tensors.observations, tensors.rewards, tensors.terminated, tensors.truncated, info

    def observe(self, was_reset: Flags) -> tuple[Tensor, dict[str, Any]]:
        buffers = self._new_buffers()
        if self._reused is not None:
            reused = self._reused.buffers
            buffers = buffers._replace(observations=reused.observations, masks=reused.masks)
        tensors = self._as_tensors(self.batch.observe(buffers))
        present = torch.tensor(was_reset, device=self.device)
        info = tensors.info()
        if not was_reset.all():
            info = {key: _zero_other_rows(values, present) for key, values in info.items()}
        return tensors.observations, _with_presence(info, present)

    def masks(self) -> Any:
        return self._as_tensors(self.batch.observe(self._new_buffers())).masks.bool()

    def _check_actions(self, actions: Any) -> Tensor:
        """Return the actions as a tensor. Only `on_illegal="raise"` reads the values of a tensor."""
        if not isinstance(actions, Tensor):
            given = to_numpy(actions)
            if given.dtype.kind not in "iu":
                raise InputError(f"actions must be integers, not {given.dtype}")
            actions = torch.as_tensor(given.astype(np.int64), device=self.device)
        tensor: Tensor = actions
        if tensor.device != self.device:
            raise InputError(
                f"the actions are on {tensor.device}, and the env is on {self.device}; "
                "use actions.to(envs.unwrapped.device)"
            )
        check_action_shape(tensor.shape, len(self.batch))
        if tensor.dtype.is_floating_point or tensor.dtype.is_complex or tensor.dtype is torch.bool:
            raise InputError(f"actions must be integers, not {tensor.dtype}")
        if self.batch.options.on_illegal == "raise":
            check_batch_actions(self.batch, tensor)
        return tensor

    def _copy_actions(self, actions: Tensor) -> Any:
        """Copy the actions to where the games are, because they may be a view of a reused output."""
        if self._on_cpu:
            return actions.numpy(force=True).astype(np.int64)
        return self._actions.copy_(actions)

    def _new_buffers(self) -> StepBuffers:
        return self.batch.new_buffers(reward_type=np.float32)

    def _new_memory(self) -> _StepMemory:
        buffers = self._new_buffers()
        all_games = torch.ones(len(self.batch), dtype=torch.bool, device=self.device)
        if self._mode != SAME_STEP:
            return _StepMemory(buffers, all_games)
        return _StepMemory(buffers, all_games, self._new_buffers(), torch.empty_like(all_games))

    def _as_tensors(self, buffers: StepBuffers) -> Any:
        if not self._on_cpu:
            return buffers
        tensors = [torch.from_numpy(array) for array in buffers]
        if self.device.type != "cpu":
            tensors = [tensor.to(self.device) for tensor in tensors]
        return StepBuffers._make(tensors)


def _steps_on_cpu(device: torch.device) -> bool:
    return device.type != "cuda"


def _on_gpu(batch: Batch, device: torch.device) -> Batch:
    """Move the games to a GPU. Those of a copied or unpickled env are already there."""
    require_extra("cuda", "an env on a GPU")
    from .cuda import CudaBatch

    return batch if isinstance(batch, CudaBatch) else CudaBatch(batch, device)


def _with_presence(info: dict[str, Any], present: Tensor) -> dict[str, Any]:
    """Add Gymnasium's `_key` for each key of `info`. All of them hold the same tensor."""
    return info | {f"_{key}": present for key in info}


def _zero_other_rows(values: Tensor, present: Tensor) -> Tensor:
    """A copy of `values` in which the rows of games that are not `present` are zero."""
    rows = present[:, None] if values.ndim == 2 else present
    return values.masked_fill(~rows, 0)
