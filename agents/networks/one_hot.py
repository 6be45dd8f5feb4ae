"""`OneHot`: a layer without weights that encodes several small integers."""

import torch
from torch import Tensor, nn


class OneHot(nn.Module):
    """Concatenated one-hot codes of named integers. Each is clipped to its lowest and its highest value."""

    def __init__(self, **limits: tuple[int, int]) -> None:
        super().__init__()
        self.limits = limits
        self.width = sum(highest - lowest + 1 for lowest, highest in limits.values())
        self.zero = nn.Buffer(torch.zeros(()), persistent=False)  # It follows the module's dtype and device.

    def forward(self, **values: Tensor) -> Tensor:
        """Values of any one shape (...) give codes of shape (..., `width`)."""
        start = 0
        ones = []
        for name, (lowest, highest) in self.limits.items():
            ones.append(values[name].long().clamp(lowest, highest) + (start - lowest))
            start += highest - lowest + 1
        index = torch.stack(ones, dim=-1)
        return self.zero.new_zeros(*index.shape[:-1], self.width).scatter_(-1, index, 1.0)
