"""The move-scoring network on the `"features"` observation. Its weights are those of `MoveScoringPolicy`."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from solitaire_env.features.dense import FEATURE_SETS, columns_of

from ..storage.weights import Architecture

_MASKED_LOGIT = -1e4


class MoveScoringNetwork(nn.Module):
    """A scorer that gives each move a logit, and a critic that gives each position a value.

    A CUDA graph needs `fixed_shapes`. Without them, the empty rows of a menu are not computed, and those are
    more than half.
    """

    def __init__(self, architecture: Architecture, generator: torch.Generator, *, fixed_shapes: bool) -> None:
        super().__init__()
        self.fixed_shapes = fixed_shapes
        self._widths = FEATURE_SETS[architecture.features]
        self.scorer = _perceptron([self._widths.moves, *architecture.policy_layers], 0.01, generator)
        self.critic = _perceptron([self._widths.positions, *architecture.value_layers], 0.1, generator)
        own, shared, shared_in_position = map(torch.tensor, columns_of(self._widths))
        self._own = nn.Buffer(own, persistent=False)
        self._shared = nn.Buffer(shared, persistent=False)
        self._shared_in_position = nn.Buffer(shared_in_position, persistent=False)

    def log_probs(self, table: Tensor, rows: Tensor, masks: Tensor, positions: Tensor) -> Tensor:
        """The log-probability of each move, of shape (games, menu size).

        Args:
            table: The features of many moves, one in each row.
            rows: Shape (games, menu size): the row of `table` for each move of each game.
            masks: The same shape: True for a move, and False for an empty row of the menu.
            positions: The features of each game's position.
        """
        first, other_layers = self.scorer[0], self.scorer[1:]
        assert isinstance(first, nn.Linear)
        # The first layer's input is a move's own features, and some of the position's, which all of its
        # moves share. The position's part is computed once.
        shared = positions.index_select(1, self._shared_in_position)
        shared = nn.functional.linear(shared, first.weight.index_select(1, self._shared), first.bias)
        own_weights = first.weight.index_select(1, self._own).T

        if self.fixed_shapes:
            moves = table.index_select(0, rows.flatten())[:, : len(self._own)].unflatten(0, rows.shape)
            scores = other_layers(moves @ own_weights + shared[:, None])
            logits = torch.where(masks, scores[..., 0].float(), _MASKED_LOGIT)
        else:
            real = masks.flatten().nonzero()[:, 0]
            # Torch's CPU kernels for bfloat16 are compiled for each shape, so the count is rounded up.
            padded = nn.functional.pad(real, (0, -len(real) % 256))
            moves = table.index_select(0, rows.take(padded))[:, : len(self._own)]
            scores = other_layers(
                shared.index_select(0, padded // masks.shape[1]).addmm_(moves, own_weights.to(moves.dtype))
            )
            logits = torch.full(masks.shape, _MASKED_LOGIT, device=masks.device).put(
                real, scores[: len(real)].float()
            )
        return logits.log_softmax(dim=1)

    def values(self, positions: Tensor) -> Tensor:
        values: Tensor = self.critic(positions[:, : self._widths.positions])
        return values[:, 0].float()


def _perceptron(widths: list[int], last_gain: float, generator: torch.Generator) -> nn.Sequential:
    """ReLU layers of these widths and then one output, with SB3's orthogonal initialisation."""
    layers: list[nn.Module] = []
    for depth, (inputs, outputs) in enumerate(pairwise([*widths, 1]), start=1):
        is_last = depth == len(widths)
        linear = nn.Linear(inputs, outputs)
        nn.init.orthogonal_(linear.weight, last_gain if is_last else 2**0.5, generator=generator)
        nn.init.zeros_(linear.bias)
        layers += [linear] if is_last else [linear, nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)
