"""`OneHot`: a layer without weights that encodes several small integers."""

import torch
from torch import Tensor, nn


class OneHot(nn.Module):
    """Concatenated one-hot codes of named integers. Each is clipped to its lowest and its highest value."""

    def __init__(self, **limits: tuple[int, int]) -> None:
        super().__init__()
        self.names = list(limits)
        self.width = sum(highest - lowest + 1 for lowest, highest in limits.values())
        lowest, highest = torch.tensor(list(limits.values())).T
        last_columns = (highest - lowest + 1).cumsum(0) - 1
        self.lowest = nn.Buffer(lowest.contiguous(), persistent=False)
        self.highest = nn.Buffer(highest.contiguous(), persistent=False)
        self.offsets = nn.Buffer(last_columns - highest, persistent=False)
        self.zero = nn.Buffer(torch.zeros(()), persistent=False)  # It follows the module's dtype.

    def forward(self, **values: Tensor) -> Tensor:
        """Values of any one shape (...) give codes of shape (..., `width`)."""
        stacked = torch.stack([values[name].long() for name in self.names], dim=-1)
        columns = stacked.clamp(self.lowest, self.highest) + self.offsets
        return self.zero.new_zeros(*columns.shape[:-1], self.width).scatter_(-1, columns, 1.0)
