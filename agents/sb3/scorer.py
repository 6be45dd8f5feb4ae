"""The scorer of a `MoveScoringPolicy`, applied to stored features."""

from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from solitaire_env.features.dense import Widths, columns_of

from .feature_buffer import Features
from .softmax import Floats


class Scorer:
    """A policy's scorer with its current weights. After a gradient step, create a new one.

    It gives the same scores as the scorer itself, but the features that all the moves of a position share
    pass through the first layer only once.
    """

    def __init__(self, network: nn.Sequential, widths: Widths) -> None:
        first, *self._other_layers = network
        assert isinstance(first, nn.Linear)
        weights = first.weight.T
        self._bias = first.bias
        self._device = weights.device
        own, shared, self._shared_in_position = _columns(widths, self._device)
        self._own_weights = weights.index_select(0, own)
        self._shared_weights = weights.index_select(0, shared)

    def __call__(self, features: Features) -> Tensor:
        """The scores, of shape (moves, 1)."""
        counts = features.offsets[1:] - features.offsets[:-1]
        position_of_move = to_tensor(np.arange(len(counts)).repeat(counts), self._device)
        shared = to_tensor(features.positions, self._device).index_select(1, self._shared_in_position)
        outputs = self._bias.addmm(shared, self._shared_weights).index_select(0, position_of_move)
        outputs.addmm_(to_tensor(features.moves, self._device), self._own_weights)
        for layer in self._other_layers:
            outputs = layer(outputs)
        return outputs


def to_tensor(array: NDArray[np.generic], device: torch.device) -> Tensor:
    tensor = torch.from_numpy(array)
    return tensor if device.type == "cpu" else tensor.to(device)


def to_array(column: Tensor) -> Floats:
    """Convert a network's output, of shape (n, 1), to an array of shape (n,)."""
    return column.numpy(force=True).reshape(-1)


@cache
def _columns(widths: Widths, device: torch.device) -> list[Tensor]:
    return [to_tensor(columns, device) for columns in columns_of(widths)]
