"""What training needs of a device: its fastest precision, a check of its free memory, and CUDA graphs."""

from collections.abc import Callable

import psutil
import torch

from solitaire_env.engine.checks import InputError

_WARM_UP_CALLS = 2


def fast_precision(device: torch.device) -> torch.dtype:
    """bfloat16 if the device has instructions for it, and otherwise float32."""
    if device.type == "cuda":
        is_native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        is_native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if is_native else torch.float32


def check_memory(device: torch.device, needs: dict[str, int]) -> None:
    """Raise unless the device has the memory. `needs` has the bytes that each setting accounts for."""
    if device.type == "cuda":
        unused_by_torch = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        free = torch.cuda.mem_get_info(device)[0] + unused_by_torch
    else:
        free = psutil.virtual_memory().available
    if sum(needs.values()) > free:
        raise InputError(
            f"these settings need about {sum(needs.values()) / 1e9:.1f} GB on {device}, which has "
            f"{free / 1e9:.1f} GB free; lower {max(needs, key=needs.__getitem__)}"
        )


def graphed(function: Callable[[], None], device: torch.device) -> Callable[[], None]:
    """On CUDA, a function that replays `function` from a graph, which saves launching its kernels one by one.

    `function` must use the same tensors in every call, and must not read their values on the CPU.
    """
    if device.type != "cuda":
        return function
    graph = torch.cuda.CUDAGraph()
    stream = torch.cuda.Stream(device)
    calls = 0

    def run() -> None:
        nonlocal calls
        calls += 1
        with torch.cuda.device(device):
            if calls <= _WARM_UP_CALLS:  # Torch requires ordinary calls on another stream before a capture.
                stream.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(stream):
                    function()
                torch.cuda.current_stream().wait_stream(stream)
                return
            if calls == _WARM_UP_CALLS + 1:
                with torch.cuda.graph(graph, stream=stream):
                    function()
            graph.replay()

    return run
