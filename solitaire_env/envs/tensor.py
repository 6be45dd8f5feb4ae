"""The vector env with torch tensors in and out, which `SolitaireVectorEnv(..., device=...)` creates."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..core.step import SAME_STEP, Flags, StepBuffers
from ..engine.checks import InputError, require_extra, to_numpy
from ..spaces import check_action_shape, check_batch_actions
from .vector import STEP_MODES, SolitaireVectorEnv, StepResult


class _Outputs(NamedTuple):
    """All the memory that a step writes. The buffers are NumPy arrays if the games are on the CPU."""

    buffers: StepBuffers
    final: StepBuffers | None
    ended: Tensor | None
    everyone: Tensor


class TensorEnv(SolitaireVectorEnv):
    """On CUDA, the games are stepped on the GPU. Otherwise they are stepped into memory that torch shares."""

    device: torch.device
    _steps_on_cpu: bool

    def action_masks(self) -> Any:
        """Return the current action masks, as a bool tensor of shape (num_envs, number of actions)."""
        self._require_reset()
        return self._tensors(self._batch.observe(self._new_buffers())).masks.bool()

    def _prepare_outputs(self, device: Any, copy: bool) -> None:
        self.device = check_device(device)
        self._steps_on_cpu = _steps_on_cpu(self.device)
        if not self._steps_on_cpu:
            require_extra("cuda", "an env on a GPU")
            from .cuda import CudaBatch

            self._batch = CudaBatch(self._batch, self.device)
        self._reused_outputs = None if copy else self._new_outputs()

    def _observe(self, only: Flags | None) -> tuple[Tensor, dict[str, Any]]:
        outputs = self._reused_outputs or self._new_outputs()
        tensors = self._tensors(self._batch.observe(outputs.buffers))
        if only is None:
            return tensors.observations, _info(tensors, outputs.everyone)
        chosen = torch.tensor(only, device=self.device)
        for values in tensors.info().values():
            values[~chosen] = 0
        return tensors.observations, _info(tensors, chosen)

    def _advance(self, actions: Any) -> StepResult:
        checked = self._check_actions(actions)
        buffers, final, ended, everyone = self._reused_outputs or self._new_outputs()
        mode = STEP_MODES[self.autoreset_mode]
        for array in (final.observations, *final.info().values()) if final else ():
            array[...] = 0
        self._batch.step(checked, buffers, mode, final, self._threads)
        tensors = self._tensors(buffers)
        info = _info(tensors, everyone)
        if final:
            last = self._tensors(final)
            ended = torch.logical_or(tensors.terminated, tensors.truncated, out=ended)
            info |= {"final_obs": last.observations, "_final_obs": ended}
            info |= {"final_info": _info(last, ended), "_final_info": ended}
        return tensors.observations, tensors.rewards, tensors.terminated, tensors.truncated, info

    def _check_actions(self, actions: Any) -> Any:
        """Return the actions in the form that the batch takes. Only `on_illegal="raise"` reads a tensor."""
        if not isinstance(actions, Tensor):
            given = to_numpy(actions)
            if given.dtype.kind not in "iu":
                raise InputError(f"actions must be integers, not {given.dtype}")
            actions = torch.as_tensor(given.astype(np.int64), device=self.device)
        if actions.device != self.device:
            raise InputError(
                f"the actions are on {actions.device}, and the env is on {self.device}; "
                "use actions.to(envs.unwrapped.device)"
            )
        check_action_shape(actions.shape, self.num_envs)
        if actions.dtype.is_floating_point or actions.dtype.is_complex or actions.dtype is torch.bool:
            raise InputError(f"actions must be integers, not {actions.dtype}")
        if self._batch.options.on_illegal == "raise":
            check_batch_actions(self._batch, actions)
        return actions.numpy(force=True).astype(np.int64) if self._steps_on_cpu else actions

    def _new_buffers(self) -> StepBuffers:
        return self._batch.new_buffers(reward_type=np.float32)

    def _new_outputs(self) -> _Outputs:
        buffers = self._new_buffers()
        everyone = torch.ones(self.num_envs, dtype=torch.bool, device=self.device)
        if STEP_MODES[self.autoreset_mode] != SAME_STEP:
            return _Outputs(buffers, None, None, everyone)
        return _Outputs(buffers, self._new_buffers(), torch.empty_like(everyone), everyone)

    def _tensors(self, buffers: StepBuffers) -> Any:
        if not self._steps_on_cpu:
            return buffers
        tensors = map(torch.from_numpy, buffers)
        return StepBuffers._make(
            tensors if self.device.type == "cpu" else (one.to(self.device) for one in tensors)
        )


def _steps_on_cpu(device: torch.device) -> bool:
    return device.type != "cuda"


def check_device(device: Any) -> torch.device:
    """The device in the form that its tensors report, such as `cuda:0`. Raise if torch cannot use it."""
    try:
        probe = torch.zeros(1, device=device)
        probe.cpu()
    except (RuntimeError, AssertionError, ImportError, TypeError) as error:
        raise InputError(f"torch cannot use the device {device!r}: {str(error).splitlines()[0]}") from None
    return probe.device


def _info(tensors: StepBuffers, present: Tensor) -> dict[str, Any]:
    """The info in Gymnasium's vector format, with the same tensor under every `_key`."""
    info: dict[str, Any] = tensors.info()
    return info | {f"_{key}": present for key in info}
