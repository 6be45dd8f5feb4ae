"""The layers of the networks that play without torch, read from the names and the shapes of their tensors."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from solitaire_env import EnvOptions, Rules
from solitaire_env.engine.checks import InputError
from solitaire_env.engine.rules import action_moves
from solitaire_env.features.dense import FEATURE_SETS, FeatureSet
from solitaire_env.features.measures import MEASURE_COUNT
from solitaire_env.features.sparse import FACT_COUNT, STAGES
from solitaire_env.spaces import spaces_for

Tensors = dict[str, NDArray[Any]]
Layers = list[tuple[NDArray[np.float32], NDArray[np.float32]]]
"""A network's matrices and biases, from input to output."""


class Architecture(NamedTuple):
    """The inputs and hidden layers of a move-scoring policy, under the names that configs give them."""

    features: FeatureSet
    policy_layers: list[int]
    value_layers: list[int]


def architecture_of(tensors: Mapping[str, Any]) -> Architecture:
    """Read it from the shapes of a move-scoring policy's arrays or tensors."""
    policy, value = move_scoring_layers(tensors)
    for features, widths in FEATURE_SETS.items():
        if _joins(policy, widths.moves, 1) and _joins(value, widths.positions, 1):
            return Architecture(features, _hidden_widths(policy), _hidden_widths(value))
    raise InputError("its layers do not fit the move-scoring policy's features")


def move_scoring_layers(tensors: Mapping[str, Any]) -> tuple[Layers, Layers]:
    """The layers of the policy, and those of the critic."""
    return _layers(tensors, "scorer"), _layers(tensors, "critic")


def mlp_layers(tensors: Mapping[str, Any]) -> tuple[Layers, Layers]:
    """The layers of the policy, and those of the critic, of SB3's `MlpPolicy`."""
    policy = _layers(tensors, "mlp_extractor.policy_net", "action_net")
    value = _layers(tensors, "mlp_extractor.value_net", "value_net")
    return policy, value


def check_move_scoring(tensors: Tensors, rules: Rules, options: EnvOptions) -> None:
    architecture_of(tensors)


def check_mlp(tensors: Tensors, rules: Rules, options: EnvOptions) -> None:
    (inputs,) = spaces_for(rules, options)[0].shape
    policy, value = mlp_layers(tensors)
    if not (_joins(policy, inputs, len(action_moves(rules))) and _joins(value, inputs, 1)):
        raise InputError("its layers do not fit together")


def check_value(tensors: Tensors, rules: Rules, options: EnvOptions) -> None:
    facts, width = tensors["facts.weight"].shape
    layers: Layers = [
        (tensors["hidden.weight"], tensors["hidden.bias"]),
        (tensors["output.weight"], np.zeros(1, np.float32)),
    ]
    sizes = (facts, *tensors["measures"].shape, *tensors["stages"].shape)
    if sizes != (FACT_COUNT, MEASURE_COUNT, STAGES) or not _joins(layers, width, 1):
        raise InputError("its layers do not fit together")


def _layers(tensors: Mapping[str, Any], sequence: str, *last: str) -> Layers:
    """The linear layers of the `nn.Sequential` called `sequence`, and then those called `last`."""
    numbered = [f"{sequence}.{index}" for index in range(len(tensors))]
    names = [name for name in numbered if f"{name}.weight" in tensors]
    return [(tensors[f"{name}.weight"], tensors[f"{name}.bias"]) for name in [*names, *last]]


def _hidden_widths(layers: Layers) -> list[int]:
    return [len(bias) for _, bias in layers[:-1]]


def _joins(layers: Layers, inputs: int, outputs: int) -> bool:
    """Whether `layers` form a network with these numbers of inputs and outputs."""
    for matrix, bias in layers:
        if bias.ndim != 1 or matrix.shape != (len(bias), inputs):
            return False
        inputs = len(bias)
    return inputs == outputs
