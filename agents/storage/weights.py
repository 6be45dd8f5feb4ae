"""Trained weights as safetensors files, which are read without pickle or torch."""

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.resources import as_file, files
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from solitaire_env import VARIANTS, EnvOptions, Rules
from solitaire_env.core.options import option_keywords
from solitaire_env.engine.checks import InputError, check_choice
from solitaire_env.engine.rules import action_moves
from solitaire_env.features.dense import FEATURE_SETS, FeatureSet
from solitaire_env.features.measures import MEASURE_COUNT
from solitaire_env.features.sparse import FACT_COUNT, STAGES
from solitaire_env.spaces import spaces_for

from .files import StrPath, check_format, check_size, digest_of, write_atomically
from .logs import read_curve
from .upgrade import upgrade_strategy

FORMAT = "solitaire-weights/1"
MAX_BYTES = 2**30
BEST = "best.safetensors"
LAST = "last.safetensors"
SHIPPED = ("ppo", "search")
"""The names of the weights that ship. A `Path` with such a name is still a path."""
OPTIMISER = "optimiser."
"""The prefix of the tensors that hold the optimiser's state."""

Network = Literal["move-scoring", "mlp", "value"]
StrategyName = Literal["pruned", "adaptive"]
Tensors = dict[str, NDArray[np.float32]]
Layers = list[tuple[NDArray[np.float32], NDArray[np.float32]]]
"""A network's matrices and biases, from input to output."""


@dataclass(frozen=True)
class Weights:
    """A network's tensors under their torch names, and the game that they were trained on."""

    network: Network
    rules: Rules
    options: EnvOptions
    tensors: Tensors
    notes: dict[str, Any] = field(default_factory=dict)
    """The state of the training run when the weights were saved."""
    strategy: StrategyName = "pruned"
    """The strategy that a value plays with."""

    def save(self, path: Path) -> None:
        about = {
            "format": FORMAT,
            "network": self.network,
            "rules": dataclasses.asdict(self.rules),
            "env_options": option_keywords(self.options),
            "notes": self.notes,
        }
        if self.network == "value":
            about["strategy"] = self.strategy
        write_atomically(path, safetensors.numpy.save(self.tensors, {"solitaire": json.dumps(about)}))

    def digest(self) -> str:
        """A hash of the tensors."""
        return digest_of(self.tensors[name].tobytes() for name in sorted(self.tensors))

    def policy_layers(self) -> Layers:
        is_mlp = self.network == "mlp"
        return self._layers("mlp_extractor.policy_net", "action_net") if is_mlp else self._layers("scorer")

    def value_layers(self) -> Layers:
        is_mlp = self.network == "mlp"
        return self._layers("mlp_extractor.value_net", "value_net") if is_mlp else self._layers("critic")

    def _layers(self, stem: str, *last: str) -> Layers:
        names = [*_layer_names(self.tensors, stem), *last]
        return [(self.tensors[f"{name}.weight"], self.tensors[f"{name}.bias"]) for name in names]

    def _check(self) -> None:
        """Raise unless the tensors have the right shapes, which the kernels do not check."""
        check_choice("network", self.network, get_args(Network))
        check_choice("strategy", self.strategy, get_args(StrategyName))
        tensors = self.tensors
        if any(tensor.dtype != np.float32 or not np.isfinite(tensor).all() for tensor in tensors.values()):
            raise InputError("its tensors are not all finite float32")
        if self.network == "value":
            facts, width = tensors["facts.weight"].shape
            layers: Layers = [
                (tensors["hidden.weight"], tensors["hidden.bias"]),
                (tensors["output.weight"], np.zeros(1, np.float32)),
            ]
            sizes = (facts, *tensors["measures"].shape, *tensors["stages"].shape)
            fits = sizes == (FACT_COUNT, MEASURE_COUNT, STAGES) and _joins(layers, width, 1)
        elif self.network == "mlp":
            (width,) = spaces_for(self.rules, self.options)[0].shape
            actions = len(action_moves(self.rules))
            fits = _joins(self.policy_layers(), width, actions) and _joins(self.value_layers(), width, 1)
        else:
            moves, positions = FEATURE_SETS[architecture_of(tensors).features]
            fits = _joins(self.policy_layers(), moves, 1) and _joins(self.value_layers(), positions, 1)
        if not fits:
            raise InputError("its layers do not fit together")


class Architecture(NamedTuple):
    """The inputs and hidden layers of a move-scoring policy, under the names that configs give them."""

    features: FeatureSet
    policy_layers: list[int]
    value_layers: list[int]


def architecture_of(tensors: Mapping[str, Any]) -> Architecture:
    """Read it from the shapes of a move-scoring policy's arrays or tensors."""
    policy, value = (
        [tensors[f"{name}.weight"].shape for name in _layer_names(tensors, stem)]
        for stem in ("scorer", "critic")
    )
    for features, widths in FEATURE_SETS.items():
        if policy and value and (*policy[0][1:], *value[0][1:]) == widths:
            return Architecture(features, *([units for units, _ in net[:-1]] for net in (policy, value)))
    raise InputError("its layers do not fit the move-scoring policy's features")


def _layer_names(tensors: Mapping[str, Any], stem: str) -> list[str]:
    return [f"{stem}.{n}" for n in range(len(tensors)) if f"{stem}.{n}.weight" in tensors]


def _joins(layers: Layers, inputs: int, outputs: int) -> bool:
    """Whether `layers` form a network with these numbers of inputs and outputs."""
    for matrix, bias in layers:
        inputs = len(bias) if matrix.shape == (*bias.shape, inputs) and bias.ndim == 1 else -1
    return inputs == outputs


def load_weights(source: StrPath) -> Weights:
    """Read a safetensors file, or the checkpoint that a run's folder plays with."""
    path = Path(source)
    return _read_run(path) if path.is_dir() else _read_file(path)


def _read_run(folder: Path) -> Weights:
    """The best checkpoint, unless the last one is later and has not been compared with it."""
    checkpoints = [folder / name for name in (BEST, LAST) if (folder / name).is_file()]
    if not checkpoints and (seed := min(folder.glob(f"seed-*/{LAST}"), default=None)):
        raise InputError(f"{folder} holds a run for each seed; name one of them, such as {seed.parent}")
    if not checkpoints:
        raise InputError(f"{folder} is not a run's folder: it has neither {BEST} nor {LAST}")
    if len(checkpoints) == 1:
        return _read_file(checkpoints[0])
    best, last = map(_read_file, checkpoints)
    validated = [point["steps"] for point in read_curve(folder) if "validation_win_rate" in point]
    return last if last.notes.get("steps", 0) > max([best.notes.get("steps", 0), *validated]) else best


def _read_file(path: Path) -> Weights:
    check_size(path, MAX_BYTES)
    try:
        with safe_open(path, "numpy") as file:
            about = json.loads((file.metadata() or {}).get("solitaire", "{}"))
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
        check_format(path, about.get("format"), FORMAT)
        rules = Rules(**about["rules"])
        options = EnvOptions(**about["env_options"])
        strategy = upgrade_strategy(about.get("strategy"))
        weights = Weights(about["network"], rules, options, tensors, about["notes"], strategy)
        weights._check()
    except (SafetensorError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"cannot read weights from {path}: {error}") from None
    return weights


def shipped_weights(player: StrPath, rules: Rules) -> Weights | None:
    """The shipped weights of `ppo` or `search`, which play their game with any `deal_when` and `ranks`."""
    for variant, standard in VARIANTS.items():
        resource = files("solitaire_agents") / "weights" / f"{player}-{variant}.safetensors"
        same_game = Rules.of(rules, deal_when=standard.deal_when, ranks=standard.ranks) == standard
        if same_game and resource.is_file():
            with as_file(resource) as path:
                return load_weights(path)
    return None


def find_weights(source: StrPath, rules: Rules) -> Weights:
    """The weights that ship as `ppo` or `search`, or those at a path, without any optimiser state."""
    weights = shipped_weights(source, rules) if source in SHIPPED else load_weights(source)
    if weights is None:
        raise InputError(
            f"{source} weights ship only for titan and imperial-guards, with any ranks; train your own"
        )
    tensors = {name: tensor for name, tensor in weights.tensors.items() if not name.startswith(OPTIMISER)}
    return dataclasses.replace(weights, tensors=tensors)
