"""What training needs of a device: its fastest precision, CUDA graphs, and recognising a lack of memory."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import torch

from solitaire_env.engine.compiler.processor import has_bfloat16_instructions

_WARM_UP_CALLS = 2


def fast_precision(device: torch.device) -> torch.dtype:
    """bfloat16 if the device has instructions for it, and otherwise float32."""
    if device.type == "cuda":
        is_native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        is_native = device.type == "cpu" and has_bfloat16_instructions()
    return torch.bfloat16 if is_native else torch.float32


def autocast(device: torch.device, precision: torch.dtype) -> AbstractContextManager[object]:
    """Let the layers compute in `precision`. A CUDA graph cannot use a cache of converted weights."""
    if precision == torch.float32:
        return nullcontext()
    return torch.autocast(device.type, precision, cache_enabled=False)


def share_of_gpus(device: str, run: int) -> str:
    """The device of one of several runs that train at once. With `"cuda"`, they take the GPUs in turn."""
    if device != "cuda" or not torch.cuda.is_available():
        return device
    return f"cuda:{run % torch.cuda.device_count()}"


def is_out_of_memory(error: Exception) -> bool:
    """Torch has no class of exception for the CPU's memory."""
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or "DefaultCPUAllocator" in str(error)


class CudaGraph:
    """Replays the kernels of a function, which saves launching them one by one.

    It keeps no reference to the function, so a learner that holds it is freed as soon as its run ends.
    """

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._graph = torch.cuda.CUDAGraph()
        self._stream = torch.cuda.Stream(device)
        self._calls = 0

    def run(self, function: Callable[[], None]) -> None:
        """`function` must use the same tensors in every call, and must not read their values on the CPU."""
        self._calls += 1
        with torch.cuda.device(self._device):
            if self._calls <= _WARM_UP_CALLS:  # Torch requires ordinary calls on another stream first.
                self._stream.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(self._stream):
                    function()
                torch.cuda.current_stream().wait_stream(self._stream)
                return
            if self._calls == _WARM_UP_CALLS + 1:
                with torch.cuda.graph(self._graph, stream=self._stream):
                    function()
            self._graph.replay()
