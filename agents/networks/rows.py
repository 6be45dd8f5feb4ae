"""Which rows of a batch a network computes: the needed ones on a CPU, and all of them on a GPU."""

import torch
from torch import Tensor

_ROW_MULTIPLE = 128


def needs_fixed_shapes(observations: Tensor) -> bool:
    """Whether no shape may depend on the data: on a GPU, and while the network is traced or exported."""
    return not observations.is_cpu or torch.compiler.is_compiling() or torch.jit.is_tracing()


def rows_to_compute(is_needed: Tensor) -> Tensor:
    """The indices of the needed rows, and of some others, in order.

    On a GPU these are all rows, because finding the needed ones would wait for it. On a CPU their number is
    rounded up, because torch compiles its bfloat16 kernels again for each new shape.
    """
    if needs_fixed_shapes(is_needed):
        return torch.arange(is_needed.shape[0], device=is_needed.device)
    extra = -int(is_needed.count_nonzero()) % _ROW_MULTIPLE
    is_extra = (~is_needed).cumsum(0) <= extra
    return (is_needed | is_extra).nonzero()[:, 0]
