"""The folder of a training run: its files, and how it is created and reopened."""

import dataclasses
import json
import re
import shutil
from collections.abc import Container
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import tomli_w

from solitaire_env import Rules
from solitaire_env.engine.checks import InputError
from solitaire_env.engine.rules import nearest_variant

from ..terminal import COMMAND
from .config import FORMAT as CONFIG_FORMAT
from .config import Config, load_config
from .files import check_format, digest_of, read_json, versions, write_atomically
from .logs import CURVE, FORMAT, METADATA, PROGRESS, TENSORBOARD
from .training_deals import describe_deals
from .upgrade import identifying_settings
from .weights import BEST, LAST, Weights, load_weights

CONFIG = "config.toml"
MODEL = "model.zip"
START = ".start.safetensors"
"""A copy of the weights that `start_from` names, which a run keeps until its first checkpoint."""
FILES = (BEST, LAST, CURVE, PROGRESS, MODEL, START, CONFIG, METADATA)
STOP = ".stop"
TRAINING_DETAILS = ("method", "training_seed", "training_progress")
"""The keys of `training_details`. They say how weights were trained, and do not affect how they play."""
EXECUTION_SETTINGS = ("device", "threads", "compiler", "checkpoint_seconds")
"""The settings that do not change the training method."""


@dataclasses.dataclass
class RunState:
    """The progress of a run. It is saved inside the last checkpoint, so it always matches those weights."""

    steps: int = 0
    seconds: float = 0.0
    resumes: int = 0

    def progress(self, config: Config) -> float:
        """The fraction of the run's steps or minutes that is done."""
        if config.steps:
            return min(self.steps / config.steps, 1.0)
        total_seconds = 60 * (config.minutes or 1)
        return min(self.seconds / total_seconds, 1.0)


def new_run_folder(rules: Rules) -> Path:
    """Create `runs/VARIANT-N` with the lowest unused number. Concurrent callers get different folders."""
    name, _ = nearest_variant(rules)
    Path("runs").mkdir(exist_ok=True)
    for number in count(1):
        folder = Path("runs", f"{name}-{number}")
        with suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


def seed_folder(seed: int) -> str:
    return f"seed-{seed}"


def seeds_in(root: Path) -> list[int]:
    """The seeds that have a run in `root`. A user's copy, such as `seed-0-old`, does not count."""
    seeds = []
    for folder in root.glob("seed-*"):
        match = re.fullmatch("seed-(0|[1-9][0-9]*)", folder.name)
        if match and is_run(folder):
            seeds.append(int(match[1]))
    return sorted(seeds)


def remove_run(folder: Path, keep: Container[str] = ()) -> None:
    """Remove the files that training wrote, except those in `keep`. The user's own files stay."""
    for name in FILES:
        if name not in keep:
            (folder / name).unlink(missing_ok=True)
    shutil.rmtree(folder / TENSORBOARD, ignore_errors=True)


def create_run(
    folder: Path, rules: Rules, config: Config, start: Weights | None, code: dict[str, str]
) -> None:
    """Create a run, replacing any run in `folder`.

    Args:
        start: The starting weights. They are copied first, because they may belong to the replaced run.
        code: For each of the settings `policy`, `loss` and `wrap_envs` that names a user's code, its hash.
    """
    keep = [CONFIG, METADATA]
    if start:
        start.save(folder / START)
        keep.append(START)
    remove_run(folder, keep)
    metadata = {
        "format": FORMAT,
        "rules": dataclasses.asdict(rules),
        "code": code,
        "command": COMMAND.get(),
        "versions": versions("torch", "stable-baselines3", "sb3-contrib"),
    }
    write_config(folder, config)
    write_atomically(folder / METADATA, json.dumps(metadata, indent=2).encode())


def is_run(folder: Path) -> bool:
    """Whether `folder` holds a run. Other tools also write a `run.json`, so its `format` key is checked."""
    try:
        metadata = read_json(folder / METADATA)
    except (OSError, InputError):
        return False
    return str(metadata.get("format")).startswith("solitaire-run/")


def write_config(folder: Path, config: Config) -> None:
    settings = {"format": CONFIG_FORMAT} | config.model_dump(exclude_none=True)
    write_atomically(folder / CONFIG, tomli_w.dumps(settings).encode())


def open_run(folder: Path) -> tuple[Rules, Config]:
    """Read the rules and the config of a run."""
    metadata = read_json(folder / METADATA)
    check_format(folder / METADATA, metadata.get("format"), FORMAT)
    rules = Rules.of("titan", **metadata.get("rules", {}))
    return rules, load_config(folder / CONFIG, "titan", {})


def code_hashes(folder: Path) -> dict[str, str]:
    """The hashes of the user's code that a run began with, by the name of the setting."""
    return dict(read_json(folder / METADATA).get("code", {}))


def last_checkpoint(folder: Path) -> Weights | None:
    """The checkpoint from which a run resumes, or None if it has not saved one yet."""
    return load_weights(folder / LAST) if (folder / LAST).is_file() else None


def run_progress(folder: Path) -> float | None:
    """The fraction of a run that is done: 1 if the run is finished, and None if that is unknown."""
    _, config = open_run(folder)
    try:
        return RunState(**load_weights(folder / LAST).notes).progress(config)
    except (OSError, InputError, TypeError):  # The best checkpoint can be evaluated without the last.
        return None


def method_settings(folder: Path) -> dict[str, Any]:
    """What a run shares with its other seeds: its rules and settings, under keys such as `ppo.gamma`.

    Keys such as `code.loss` have the hashes of a user's code.
    """
    rules, config = open_run(folder)
    settings = config.model_dump(mode="json", exclude={"seed", *EXECUTION_SETTINGS}, exclude_none=True)
    settings["rules"] = dataclasses.asdict(rules)  # These include the config's changes to the rules.
    settings["deals"] = describe_deals(config.deals)
    settings["code"] = code_hashes(folder)
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{name}": item for name, item in value.items()}
        else:
            flat[key] = value
    return flat


def training_details(path: Path) -> dict[str, Any]:
    """What a result file records about a run. `path` is the run's folder, or weights or a model in it."""
    folder = path.parent if path.name in (BEST, LAST, MODEL) else path
    if not is_run(folder):
        return {}
    details: dict[str, Any] = {}
    if folder == path:
        settings = identifying_settings(method_settings(folder))
        details["method"] = digest_of([json.dumps(settings, sort_keys=True).encode()])
        _, config = open_run(folder)
        details["training_seed"] = config.seed
    progress = run_progress(folder)
    if progress is not None and progress < 1:
        details["training_progress"] = progress
    return details
