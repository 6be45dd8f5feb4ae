"""The move-scoring network on the `"features"` observation. Its weights are those of `MoveScoringPolicy`."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from solitaire_env import EnvOptions, Rules, split_features
from solitaire_env.features.dense import FEATURE_SETS, FeatureSet, columns_of

from .policy import PolicyNetwork
from .rows import needs_fixed_shapes

_ROWS_MULTIPLE = 256  # Torch's CPU kernels for bfloat16 are compiled for each shape, so shapes must be few.
_COLUMNS_MULTIPLE = 8  # A GPU's fast matrix kernels need rows of a multiple of 16 bytes.


class MoveScoringNetwork(PolicyNetwork):
    """A scorer that gives each move a logit, and a critic that gives each position a value."""

    observation = "features"
    supports_bfloat16 = True
    supports_cuda_graphs = True

    def __init__(
        self,
        rules: Rules,
        options: EnvOptions,
        *,
        features: FeatureSet = "extended",
        policy_layers: Sequence[int] = (64, 32),
        value_layers: Sequence[int] = (128, 64),
    ) -> None:
        super().__init__(rules, options)
        self._widths = FEATURE_SETS[features]
        self.scorer = _perceptron([self._widths.moves, *policy_layers], last_gain=0.01)
        self.critic = _perceptron([self._widths.positions, *value_layers], last_gain=0.1)
        own, shared, shared_in_position = map(torch.tensor, columns_of(self._widths))
        self._own = nn.Buffer(own, persistent=False)
        self._shared = nn.Buffer(shared, persistent=False)
        self._shared_in_position = nn.Buffer(shared_in_position, persistent=False)

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        moves, positions, *_ = split_features(observations)
        moves = moves[..., : len(self._own)]
        positions = positions[:, : self._widths.positions].contiguous()

        # The scorer's input is a move's own features, and some of the position's, which all of its moves
        # share. The position's part of the first layer is computed once.
        first = self.scorer[0]
        assert isinstance(first, nn.Linear)
        shared_features = positions.index_select(1, self._shared_in_position)
        shared = nn.functional.linear(shared_features, first.weight.index_select(1, self._shared), first.bias)
        own_weights = first.weight.index_select(1, self._own)
        if needs_fixed_shapes(observations):
            sums = nn.functional.linear(_aligned(moves), _aligned(own_weights)) + shared[:, None]
            logits = _after_first_layer(self.scorer, sums)
        else:
            logits = self._score_real_moves(moves, masks, shared, own_weights)
        return logits, self.critic(positions)[:, 0]

    def _score_real_moves(self, moves: Tensor, masks: Tensor, shared: Tensor, own_weights: Tensor) -> Tensor:
        """The logits, without computing the empty rows of the menus, which are more than half."""
        real = masks.flatten().nonzero()[:, 0]
        padded = real
        if shared.dtype == torch.bfloat16:
            padded = nn.functional.pad(real, (0, -len(real) % _ROWS_MULTIPLE))
        games, rows = padded // masks.shape[1], padded % masks.shape[1]
        features = _select_rows(moves, games, rows).to(shared.dtype)
        sums = shared.index_select(0, games).addmm_(features, own_weights.to(shared.dtype).T)
        scores = _after_first_layer(self.scorer, sums)[: len(real)]
        return scores.new_zeros(masks.numel()).scatter(0, real, scores).view(masks.shape)


def _select_rows(moves: Tensor, games: Tensor, rows: Tensor) -> Tensor:
    """`moves[games, rows]`, by an `index_select`, which copies whole rows and is several times as fast."""
    game_stride, row_stride, stride = moves.stride()
    last_start = (len(moves) - 1) * game_stride + (moves.shape[1] - 1) * row_stride
    row_at_every_offset = moves.as_strided((last_start + 1, moves.shape[2]), (1, stride))
    return row_at_every_offset.index_select(0, games * game_stride + rows * row_stride)


def _aligned(matrix: Tensor) -> Tensor:
    return nn.functional.pad(matrix, (0, -matrix.shape[-1] % _COLUMNS_MULTIPLE))


def _after_first_layer(layers: nn.Sequential, sums: Tensor) -> Tensor:
    for layer in list(layers)[1:]:
        sums = layer(sums)
    return sums[..., 0]


def _perceptron(widths: list[int], last_gain: float) -> nn.Sequential:
    """ReLU layers of these widths and then one output, with SB3's orthogonal initialisation."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [_linear(inputs, outputs, gain=2**0.5), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers, _linear(widths[-1], 1, last_gain))


def _linear(inputs: int, outputs: int, gain: float) -> nn.Linear:
    linear = nn.Linear(inputs, outputs)
    nn.init.orthogonal_(linear.weight, gain)
    nn.init.zeros_(linear.bias)
    return linear
