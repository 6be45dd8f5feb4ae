"""`CudaBatch`: a batch whose games are stored and stepped on a GPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import DTypeLike, NDArray

from ..core.batch import ALL, Batch, Slots
from ..core.episode import EPISODE
from ..core.step import NEXT_STEP, StepBuffers
from ..engine.checks import InputError
from ..engine.compiler import Records
from ..engine.compiler.cuda import load_kernel


class CudaBatch(Batch):
    """Takes over the games of `batch`. Its buffers and actions are tensors on `device`, with float32 rewards.

    A step only queues work on torch's current stream. Every other method copies episodes to the CPU, and so
    waits for the GPU. Nothing about the games is kept on the CPU, because a CUDA graph steps them without
    running any Python.
    """

    _episodes: Any
    _scratch: Any

    @torch.inference_mode(False)  # A tensor made in that mode could not be changed outside it.
    def __init__(self, batch: Batch, device: torch.device) -> None:
        vars(self).update(vars(batch))
        self.device = device
        example = Batch(batch.rules, batch.options, 1, None).new_buffers(reward_type=np.float32)
        games = (self.setups, self._pool, self._episodes, self._scratch)
        examples = (*games, NEXT_STEP, example.deal, example, example)
        self._kernel = load_kernel(self._kernels.step_slot, examples, device.index)
        self._layouts = [(array.shape[1:], torch.from_numpy(array).dtype) for array in example]
        with self._reporting_memory():
            self._tables = (self._upload(self.setups), self._upload(self._pool))
            self._scratch = torch.zeros(
                (len(batch), self._scratch.itemsize), dtype=torch.uint8, device=device
            )
            self._episodes = self._upload(batch.read())

    def __deepcopy__(self, memo: dict[int, Any]) -> "CudaBatch":
        return CudaBatch(self._on_cpu(), self.device)

    def __reduce__(self) -> tuple[Any, ...]:
        return CudaBatch, (self._on_cpu(), self.device)

    def read(self, slots: Slots = ALL) -> Records:
        episodes: Records = self._episodes[slots].cpu().numpy().view(EPISODE)[:, 0]
        return episodes

    def write(self, slots: Slots, episodes: Records) -> None:
        with self._reporting_memory():
            if isinstance(slots, slice):  # This needs no second copy on the GPU.
                self._episodes[slots].copy_(_as_bytes(episodes))
            else:
                self._episodes[slots] = self._upload(episodes)

    def new_buffers(self, old: StepBuffers | None = None, reward_type: DTypeLike = np.float32) -> StepBuffers:
        with self._reporting_memory():
            return StepBuffers._make(
                torch.empty((len(self), *shape), dtype=dtype, device=self.device)
                for shape, dtype in self._layouts
            )

    def step(
        self, actions: Any, buffers: Any, mode: int = NEXT_STEP, final: Any = None, threads: int = 1
    ) -> None:
        """`actions` must be a contiguous int64 tensor."""
        buffers.observations.zero_()
        buffers.masks.zero_()
        games = (*self._tables, self._episodes, self._scratch)
        arguments = (*games, mode, actions, buffers, buffers if final is None else final)
        self._kernel.launch(len(self), torch.cuda.current_stream(self.device).cuda_stream, arguments)

    def _on_cpu(self) -> Batch:
        batch = Batch.__new__(Batch)
        batch.__setstate__(self.__getstate__())
        return batch

    def _upload(self, array: NDArray[Any]) -> torch.Tensor:
        holds_records = array.dtype.names is not None
        tensor = _as_bytes(array) if holds_records else torch.from_numpy(array)
        return tensor.to(self.device)

    @contextmanager
    def _reporting_memory(self) -> Iterator[None]:
        try:
            yield
        except torch.OutOfMemoryError:
            raise InputError(
                f"{len(self):,} games do not fit in the free memory of {self.device}; lower num_envs"
            ) from None


def _as_bytes(records: Records) -> torch.Tensor:
    return torch.from_numpy(records.view(np.uint8).reshape(len(records), records.itemsize))
