"""Trained weights as safetensors files, which are read without pickle or torch."""

import dataclasses
import json
from dataclasses import dataclass, field
from importlib.resources import as_file, files
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from solitaire_env import VARIANTS, EnvOptions, Rules
from solitaire_env.core.options import option_keywords
from solitaire_env.engine.checks import InputError, check_choice

from .files import StrPath, check_format, check_size, digest_of, write_atomically
from .kinds import NetworkKind, kind_of
from .layers import Layers, Tensors
from .logs import METADATA, read_curve
from .upgrade import upgrade_strategy

FORMAT = "solitaire-weights/1"
MAX_BYTES = 2**30
BEST = "best.safetensors"
LAST = "last.safetensors"
SHIPPED = ("ppo", "cards", "search")
"""The names of the weights that ship. A `Path` with such a name is still a path."""
OPTIMISER = "optimiser."
"""The prefix of the tensors that hold the optimiser's state."""

StrategyName = Literal["pruned", "adaptive"]


@dataclass(frozen=True)
class Weights:
    """A network's tensors under their torch names, and the game that they were trained on."""

    network: str
    """A name in `KINDS`, or the `module:name` of a user's class."""
    rules: Rules
    options: EnvOptions
    """The options of the env in which they are played."""
    tensors: Tensors
    notes: dict[str, Any] = field(default_factory=dict)
    """The state of the training run when the weights were saved."""
    strategy: StrategyName = "pruned"
    """The strategy that a value plays with."""
    network_options: dict[str, Any] | None = None
    """The keywords of the class, for a network that is played by its own `forward`."""
    sample_outputs: dict[str, list[float]] | None = None
    """What that `forward` gave for a few fixed positions. They show whether the class has changed."""

    @property
    def kind(self) -> NetworkKind:
        return kind_of(self.network)

    def save(self, path: Path) -> None:
        about: dict[str, Any] = {
            "format": FORMAT,
            "network": self.network,
            "rules": dataclasses.asdict(self.rules),
            "env_options": option_keywords(self.options),
            "notes": self.notes,
        }
        if self.kind.learner == "value":
            about["strategy"] = self.strategy
        if self.sample_outputs is not None:
            about["network_options"] = self.network_options
            about["sample_outputs"] = self.sample_outputs
        write_atomically(path, safetensors.numpy.save(self.tensors, {"solitaire": json.dumps(about)}))

    def digest(self) -> str:
        """A hash of the tensors."""
        return digest_of(self.tensors[name].tobytes() for name in sorted(self.tensors))

    def without_optimiser(self) -> "Weights":
        tensors = {name: tensor for name, tensor in self.tensors.items() if not name.startswith(OPTIMISER)}
        return dataclasses.replace(self, tensors=tensors)

    def policy_layers(self) -> Layers:
        assert self.kind.read_layers
        return self.kind.read_layers(self.tensors)[0]

    def value_layers(self) -> Layers:
        assert self.kind.read_layers
        return self.kind.read_layers(self.tensors)[1]

    def check(self) -> None:
        """Raise unless the weights have all that their kind of network needs."""
        check_choice("strategy", self.strategy, get_args(StrategyName))
        if not self.kind.check_tensors:
            if not isinstance(self.network_options, dict) or not isinstance(self.sample_outputs, dict):
                raise InputError("it lacks the options or the sample outputs of its network")
            return
        for tensor in self.tensors.values():
            if tensor.dtype != np.float32 or not np.isfinite(tensor).all():
                raise InputError("its tensors are not all finite float32")
        self.kind.check_tensors(self.tensors, self.rules, self.options)


def load_weights(source: StrPath) -> Weights:
    """Read a safetensors file, or the checkpoint that a run's folder plays with."""
    path = Path(source)
    return _read_run(path) if path.is_dir() else _read_file(path)


def _read_run(folder: Path) -> Weights:
    """The best checkpoint, unless the last one is later and has not been compared with it."""
    checkpoints = [folder / name for name in (BEST, LAST) if (folder / name).is_file()]
    if not checkpoints and (seed := min(folder.glob(f"seed-*/{LAST}"), default=None)):
        raise InputError(f"{folder} holds a run for each seed; name one of them, such as {seed.parent}")
    if not checkpoints and (folder / METADATA).is_file():
        raise InputError(f"{folder} has no checkpoint yet; continue its training with `resume=True`")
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
        weights = Weights(
            about["network"],
            Rules(**about["rules"]),
            EnvOptions(**about["env_options"]),
            tensors,
            about["notes"],
            upgrade_strategy(about.get("strategy")),
            about.get("network_options"),
            about.get("sample_outputs"),
        )
        weights.check()
    except (SafetensorError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"cannot read weights from {path}: {error}") from None
    return weights


def shipped_weights(player: StrPath, rules: Rules) -> Weights | None:
    """A player's shipped weights, which play their game with any `deal_when` and `ranks`."""
    for variant, standard in VARIANTS.items():
        resource = files("solitaire_agents") / "weights" / f"{player}-{variant}.safetensors"
        same_game = Rules.of(rules, deal_when=standard.deal_when, ranks=standard.ranks) == standard
        if same_game and resource.is_file():
            with as_file(resource) as path:
                return load_weights(path)
    return None


def find_weights(source: StrPath, rules: Rules) -> Weights:
    """The weights that ship under a name in `SHIPPED`, or those at a path, without any optimiser state."""
    weights = shipped_weights(source, rules) if source in SHIPPED else load_weights(source)
    if weights is None:
        raise InputError(
            f"{source} weights ship only for titan and imperial-guards, with any ranks; train your own"
        )
    return weights.without_optimiser()
