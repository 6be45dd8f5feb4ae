"""The move-scoring network on the `"features"` observation. Its weights are those of `MoveScoringPolicy`."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from solitaire_env import split_features
from solitaire_env.features.dense import FEATURE_SETS, columns_of

from ..storage.weights import Architecture

_MASKED_LOGIT = -1e4


class MoveScoringNetwork(nn.Module):
    """A scorer that gives each move a logit, and a critic that gives each position a value."""

    def __init__(self, architecture: Architecture, generator: torch.Generator) -> None:
        super().__init__()
        self._widths = FEATURE_SETS[architecture.features]
        self.scorer = _perceptron([self._widths.moves, *architecture.policy_layers], 0.01, generator)
        self.critic = _perceptron([self._widths.positions, *architecture.value_layers], 0.1, generator)
        own, shared, shared_in_position = map(torch.tensor, columns_of(self._widths))
        self._own = nn.Buffer(own, persistent=False)
        self._shared = nn.Buffer(shared, persistent=False)
        self._shared_in_position = nn.Buffer(shared_in_position, persistent=False)

    def log_probs(self, observations: Tensor, masks: Tensor, *, fixed_shapes: bool) -> Tensor:
        """The log-probability of each row of the menu, of shape (games, rows).

        A CUDA graph needs `fixed_shapes`. Without them, only the rows that hold a move are computed, which
        are fewer than half.
        """
        moves, positions, *_ = split_features(observations)
        moves = moves[..., : len(self._own)]
        first, other_layers = self.scorer[0], self.scorer[1:]
        assert isinstance(first, nn.Linear)
        # The first layer's input is a move's own features, and some of the position's, which all of its
        # moves share. The position's part is computed once.
        shared = positions.index_select(1, self._shared_in_position)
        shared = nn.functional.linear(shared, first.weight.index_select(1, self._shared), first.bias)
        own_weights = first.weight.index_select(1, self._own).T

        if fixed_shapes:
            scores = other_layers(moves @ own_weights + shared[:, None])
            logits = torch.where(masks, scores[..., 0].float(), _MASKED_LOGIT)
        else:
            games, rows = masks.nonzero(as_tuple=True)
            scores = other_layers(shared.index_select(0, games).addmm_(moves[games, rows], own_weights))
            logits = scores.new_full(masks.shape, _MASKED_LOGIT).masked_scatter(masks, scores)
        return logits.log_softmax(dim=1)

    def values(self, observations: Tensor) -> Tensor:
        """The value of each position. The observations may have any batch dimensions."""
        values: Tensor = self.critic(split_features(observations).position[..., : self._widths.positions])
        return values[..., 0].float()


def _perceptron(widths: list[int], last_gain: float, generator: torch.Generator) -> nn.Sequential:
    """ReLU layers of these widths and then one output, with SB3's orthogonal initialisation."""
    layers: list[nn.Module] = []
    for depth, (inputs, outputs) in enumerate(pairwise([*widths, 1]), start=1):
        is_last = depth == len(widths)
        linear = nn.Linear(inputs, outputs)
        nn.init.orthogonal_(linear.weight, last_gain if is_last else 2**0.5, generator=generator)  # type: ignore[arg-type]
        nn.init.zeros_(linear.bias)
        layers += [linear] if is_last else [linear, nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)
