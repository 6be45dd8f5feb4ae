"""The Muon optimiser (Jordan et al., 2024), which makes each matrix's momentum orthogonal before a step.

`torch.optim.Muon` reads its learning rate on the CPU, so a CUDA graph could not follow a schedule. It also
always computes in bfloat16, which is very slow on many CPUs.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM = 0.95
_WEIGHT_DECAY = 0.01
_ITERATIONS = 5
_LINEAR, _CUBIC, _QUINTIC = 3.4445, -4.775, 2.0315


class Muon(torch.optim.Optimizer):
    """Muon with Nesterov momentum. Its steps are scaled so that it takes the same learning rates as Adam."""

    def __init__(self, matrices: Iterable[Tensor], lr: Tensor, precision: torch.dtype) -> None:
        super().__init__(matrices, {"lr": lr, "precision": precision})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for matrix in group["params"]:
                if matrix.grad is None:  # The loss did not use it.
                    continue
                state = self.state[matrix]
                if not state:
                    state["momentum"] = torch.zeros_like(matrix)
                state["momentum"].lerp_(matrix.grad, 1 - _MOMENTUM)
                direction = orthogonalise(
                    matrix.grad.lerp(state["momentum"], _MOMENTUM).to(group["precision"])
                )
                scale = 0.2 * max(matrix.shape) ** 0.5
                matrix -= group["lr"] * (scale * direction.float() + _WEIGHT_DECAY * matrix)


def orthogonalise(matrix: Tensor) -> Tensor:
    """Bring all singular values near 1, by a Newton–Schulz iteration that keeps the singular vectors."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        polynomial = gram.addmm(gram, gram, beta=_CUBIC, alpha=_QUINTIC)
        matrix = matrix.addmm(polynomial, matrix, beta=_LINEAR)
    return matrix
