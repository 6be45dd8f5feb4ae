"""Training configs. The files in configs/ hold the defaults and say what each setting does."""

import os
import tomllib
from collections.abc import Mapping
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
import tomli_w
from pydantic import Field, PositiveInt

from solitaire_env.core.options import RewardKind
from solitaire_env.engine.checks import InputError, unknown
from solitaire_env.features.dense import FeatureSet
from solitaire_env.features.menu import MAX_MENU_SIZE

from .files import StrPath, check_format, checking, read_toml
from .kinds import kind_of
from .training_deals import StoredDeals, store_deals
from .upgrade import CONFIG_FORMATS, upgrade_config
from .weights import SHIPPED, StrategyName

FORMAT = CONFIG_FORMATS[-1]
_MAX_ROLLOUT = 2**22
_LENGTHS = ("steps", "minutes")
_COMPLETE_CONFIGS = ("titan", "search")
"""The shipped configs that name every setting, and so extend no other."""


def _as_pair(value: object) -> object:
    return value if isinstance(value, list | tuple) else (value, value)


Fraction = Annotated[float, Field(ge=0, le=1)]
Width = Annotated[int, Field(ge=1, le=4096)]
Schedule = Annotated[tuple[Fraction, Fraction], pydantic.BeforeValidator(_as_pair)]
"""A value at the start of the run and one at its end. A single number is used for both."""


class _Section(pydantic.BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    @pydantic.model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        for key, value in data.items():
            if key not in cls.model_fields:
                raise InputError(unknown("key", key, cls.model_fields))
            items = value if isinstance(value, list) else [value]
            if any(isinstance(item, bool) for item in items):
                raise InputError(f"{key} cannot be true or false")  # Pydantic would read them as 1 or 0.
        return data


class Validation(_Section, frozen=True):
    deals: Annotated[int, Field(ge=1, le=1_000_000)]
    times: PositiveInt


class Ppo(_Section, frozen=True):
    policy: str
    policy_options: dict[str, pydantic.JsonValue]
    loss: str
    wrap_envs: str
    features: FeatureSet
    menu_size: Annotated[int, Field(ge=1, le=MAX_MENU_SIZE)]
    policy_layers: list[Width]
    value_layers: list[Width]
    reward: RewardKind
    step_cost: Fraction
    max_episode_steps: PositiveInt
    patience: Annotated[int, Field(ge=0)]
    games: PositiveInt
    rollout_steps: Annotated[int, Field(ge=2)]
    batch_size: Annotated[int, Field(ge=2)]
    epochs: PositiveInt
    optimiser: Literal["muon", "adam"]
    learning_rate: Schedule
    boost_steps: Annotated[int, Field(ge=0)]
    entropy: Schedule
    log_barrier: Schedule
    gamma: Fraction
    gae_lambda: Fraction
    clip_range: Annotated[float, Field(gt=0, le=1e38)]  # torch clips in float32

    @pydantic.field_validator("policy_options", mode="before")
    @classmethod
    def _check_storable(cls, options: Any) -> Any:
        try:
            tomli_w.dumps({"options": options})
        except TypeError:
            raise InputError(
                "a run stores them, so they can be only numbers, text, true, false, lists and tables, "
                f"not {options!r}"
            ) from None
        return options

    @pydantic.model_validator(mode="after")
    def _check_network(self) -> Self:
        kind = kind_of(self.policy)
        if kind.learner == "value":
            raise InputError("a value is no policy; to train one, use `config` search")
        if kind.size_settings and self.policy_options:
            settings = ", ".join(kind.size_settings)
            raise InputError(f"{self.policy} takes no policy_options; its settings are {settings}")
        if kind.learner == "sb3" and (self.loss or self.wrap_envs):
            raise InputError(
                f"{self.policy} is stock MaskablePPO, which takes no loss and no wrap_envs; "
                "use the default network, or a PolicyNetwork"
            )
        return self

    @pydantic.model_validator(mode="after")
    def _check_rollout(self) -> Self:
        rollout = self.games * self.rollout_steps
        if rollout > _MAX_ROLLOUT:
            raise InputError(f"games × rollout_steps is above the limit of {_MAX_ROLLOUT:,}")
        if kind_of(self.policy).learner == "sb3" and rollout % self.batch_size == 1:
            raise InputError(
                "batch_size leaves a minibatch of one step, whose advantage cannot be normalised"
            )
        return self


class ValueConfig(_Section, frozen=True):
    strategy: StrategyName
    width: Width
    hidden: Width
    nodes: Annotated[int, Field(ge=1, le=1_000_000)]
    endgame_nodes: Annotated[int, Field(ge=1, le=1_000_000)]
    games: Annotated[int, Field(ge=1, le=100_000)]
    siblings: Annotated[int, Field(ge=1, le=100)]
    sibling_pool: Annotated[int, Field(ge=2)]
    luck: Fraction
    last_rows: list[Fraction]
    memory: Annotated[int, Field(ge=1, le=50_000_000)]
    replays: PositiveInt
    batch_size: PositiveInt
    learning_rate: Schedule
    weight_decay: Fraction


class Config(_Section, frozen=True):
    algorithm: Literal["ppo", "value"]
    steps: PositiveInt | None = None
    minutes: Annotated[float, Field(gt=0)] | None = None
    seed: Annotated[int, Field(ge=0, lt=2**63)]
    device: str
    threads: Annotated[int, Field(ge=1, le=1024)]
    compiler: Literal["none", "inductor"] = "none"
    start_from: str
    deals: Annotated[StoredDeals, pydantic.BeforeValidator(store_deals)]
    checkpoint_seconds: Annotated[float, Field(ge=0)]
    rules: dict[str, Any]
    validation: Validation
    ppo: Ppo | None = None
    value: ValueConfig | None = None

    @property
    def network(self) -> str:
        """The name of the network that is trained, as `kind_of` takes it."""
        return self.ppo.policy if self.ppo else "value"

    @pydantic.model_validator(mode="after")
    def _check_choices(self) -> Self:
        if (self.steps is None) == (self.minutes is None):
            raise InputError("give either steps or minutes")
        sections = [name for name in ("ppo", "value") if getattr(self, name)]
        if sections != [self.algorithm]:
            raise InputError(
                f"algorithm {self.algorithm!r} takes the section [{self.algorithm}] and not the other"
            )
        return self


def scheduled(schedule: tuple[float, float], progress: float) -> float:
    """The value of a `Schedule` when the fraction `progress` of the run is done."""
    start, end = schedule
    return start + (end - start) * progress


def load_config(source: StrPath | None, default: str, overrides: Mapping[str, Any]) -> Config:
    """Read a shipped config or a file, merge it into the one that it extends, and apply `overrides`.

    A file that names nothing to extend extends `default`, or `search` if its algorithm is `value`.
    If the device is CUDA, the settings in each file's table `cuda` replace the others of that file.
    """
    changes = nest(overrides)
    source = source or default
    settings = _read(source, default, on_cuda=False)
    device = changes.get("device", settings.get("device"))
    if str(device).startswith("cuda"):
        settings = _read(source, default, on_cuda=True)
    with checking(f"config {source}"):
        return Config.model_validate(_merge(settings, changes))


def nest(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Convert keys with dots, such as `ppo.policy_options.width`, to tables within tables."""
    nested: dict[str, Any] = {}
    for key, value in overrides.items():
        first, *inner = key.split(".")
        setting = plain_value(value)
        for name in reversed(inner):
            setting = {name: setting}
        nested[first] = _merge_value(nested.get(first), setting)
    return nested


def parse_override(text: str) -> tuple[str, Any]:
    """Read `key=value`. The value is TOML, or else plain text."""
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set takes key=value, as in ppo.gamma=0.99, not {text!r}")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except ValueError:
        return key.strip(), value.strip()


def plain_value(value: Any) -> Any:
    """Convert paths and any library's arrays to the types that TOML and JSON have."""
    if isinstance(value, Mapping):
        return {key: plain_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_value(item) for item in value]
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, os.PathLike):
        path = os.fspath(value)
        return f"./{path}" if path in SHIPPED else path  # The bare name would mean the shipped weights.
    return value


def _shipped() -> dict[str, Traversable]:
    items = sorted(files("solitaire_agents.configs").iterdir(), key=lambda item: item.name)
    return {item.name.removesuffix(".toml"): item for item in items if item.name.endswith(".toml")}


def _read(source: StrPath, default: str, *, on_cuda: bool) -> dict[str, Any]:
    shipped = _shipped()
    path = Path(source)
    if source in shipped:
        settings = tomllib.loads(shipped[str(source)].read_text("utf-8"))
    elif path.is_file():
        settings = read_toml(path)
    else:
        raise InputError(f"there is no file {source}, and it is an {unknown('config', path.stem, shipped)}")
    version = settings.pop("format", FORMAT)
    if version not in CONFIG_FORMATS:
        check_format(path, version, FORMAT)
    settings = upgrade_config(settings, version)
    for_cuda = settings.pop("cuda", {})
    if not isinstance(for_cuda, Mapping):
        raise InputError(f"{path}: cuda must be a table of settings; to train on a GPU, set device = 'cuda'")
    if on_cuda:
        settings = _merge(settings, for_cuda)
    default_base = "search" if settings.get("algorithm") == "value" else default
    base = settings.pop("extends", default_base)
    if source in _COMPLETE_CONFIGS:
        return settings
    if not isinstance(base, str) or base not in shipped:
        raise InputError(f"{path} extends an {unknown('config', base, shipped)}")
    return _merge(_read(base, default, on_cuda=on_cuda), settings)


def _merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    if any(key in changes for key in _LENGTHS):  # Setting one of these removes the other.
        merged = {key: value for key, value in base.items() if key not in _LENGTHS}
    for key, value in changes.items():
        merged[key] = _merge_value(merged.get(key), value)
    return merged


def _merge_value(old: Any, new: Any) -> Any:
    """Tables are merged key by key. Any other value is replaced."""
    if not (isinstance(old, Mapping) and isinstance(new, Mapping)):
        return new
    return dict(old) | {key: _merge_value(old.get(key), value) for key, value in new.items()}
