"""The folder of a training run: its files, and how it is created and reopened."""

import csv
import dataclasses
import io
import json
import re
import shutil
import sys
from collections.abc import Container
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import tomli_w

from solitaire_env import Rules
from solitaire_env.engine.checks import InputError
from solitaire_env.engine.rules import nearest_variant

from ..extras import versions
from .config import Config, load_config
from .files import check_format, check_size, digest_of, write_atomically
from .weights import BEST, LAST, Weights, load_weights

_FORMAT_PREFIX = "solitaire-run/"
FORMAT = f"{_FORMAT_PREFIX}1"
METADATA = "run.json"
CONFIG = "config.toml"
CURVE = "curve.json"
MODEL = "model.zip"
PROGRESS = "progress.csv"
TENSORBOARD = "tensorboard"
START = ".start.safetensors"
"""A copy of the weights that `start_from` names, which a run keeps until its first checkpoint."""
FILES = (BEST, LAST, CURVE, PROGRESS, MODEL, START, CONFIG, METADATA)
STOP = ".stop"
TRAINING_DETAILS = ("config", "method", "training_seed", "training_progress")
"""The keys of `training_details`. They say how weights were trained, and do not affect how they play."""
EXECUTION_SETTINGS: dict[str, Any] = {"device": "cpu", "threads": 1, "checkpoint_seconds": 15.0}
"""The settings that do not change the training method, and the fixed values that `method_digest` uses."""
_MAX_JSON_BYTES = 2**28


class Job(NamedTuple):
    """What to train."""

    rules: Rules
    config: Config
    start: Weights | None
    """The weights that `start_from` names. None if it is not set, or the run resumes from a checkpoint."""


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


def runs_in(root: Path) -> list[Path]:
    """The folders that hold a run, among `root` itself and its `seed-*` subfolders."""
    folders = [root, *sorted(root.glob("seed-*"))]
    return [folder for folder in folders if is_run(folder)]


def seed_folder(seed: int) -> str:
    return f"seed-{seed}"


def seeds_in(root: Path) -> list[int]:
    """The seeds that have a run in `root`. A user's copy, such as `seed-0-old`, does not count."""
    matches = (re.fullmatch("seed-(0|[1-9][0-9]*)", run.name) for run in runs_in(root) if run != root)
    return sorted(int(match[1]) for match in matches if match)


def remove_run(folder: Path, keep: Container[str] = ()) -> None:
    """Remove the files that training wrote, except those in `keep`. The user's own files stay."""
    for name in FILES:
        if name not in keep:
            (folder / name).unlink(missing_ok=True)
    shutil.rmtree(folder / TENSORBOARD, ignore_errors=True)


def create_run(folder: Path, job: Job) -> None:
    """Create a run, replacing any run in `folder`.

    The starting weights are copied first, because they may belong to the run that is replaced.
    """
    keep = [CONFIG, METADATA]
    if job.start:
        job.start.save(folder / START)
        keep.append(START)
    remove_run(folder, keep)
    metadata = {
        "format": FORMAT,
        "rules": dataclasses.asdict(job.rules),
        "command": sys.argv,
        "versions": versions("torch", "stable-baselines3", "sb3-contrib"),
    }
    write_config(folder, job.config)
    write_atomically(folder / METADATA, json.dumps(metadata, indent=2).encode())


def is_run(folder: Path) -> bool:
    """Whether `folder` holds a run. Other tools also write a `run.json`, so its `format` key is checked."""
    try:
        metadata = _read_json(folder / METADATA)
    except (OSError, InputError):
        return False
    return str(metadata.get("format")).startswith(_FORMAT_PREFIX)


def write_config(folder: Path, config: Config) -> None:
    settings = {"format": config.format} | config.model_dump(exclude_none=True)
    write_atomically(folder / CONFIG, tomli_w.dumps(settings).encode())


def open_run(folder: Path) -> tuple[Rules, Config]:
    """Read the rules and the config of a run."""
    metadata = _read_json(folder / METADATA)
    check_format(folder / METADATA, metadata.get("format"), FORMAT)
    rules = Rules.of("titan", **metadata.get("rules", {}))
    return rules, load_config(folder / CONFIG, "titan", {})


def run_progress(folder: Path) -> float | None:
    """The fraction of a run that is done: 1 if the run is finished, and None if that is unknown."""
    _, config = open_run(folder)
    try:
        return RunState(**load_weights(folder / LAST).notes).progress(config)
    except (OSError, InputError, TypeError):  # The best checkpoint can be evaluated without the last.
        return None


def method_digest(rules: Rules, config: Config) -> str:
    """A digest that is equal for runs that differ only in their seed and their `EXECUTION_SETTINGS`.

    For a run with the default `EXECUTION_SETTINGS`, it equals the `config` digest of earlier releases.
    """
    # `rules` already includes the config's changes to the rules.
    return _config_digest(rules, config.model_copy(update=EXECUTION_SETTINGS | {"rules": {}}))


def training_details(path: Path) -> dict[str, Any]:
    """What a result file records about a run. `path` is the run's folder or one of its checkpoints."""
    folder = path.parent if path.name in (BEST, LAST) else path
    if not is_run(folder):
        return {}
    details: dict[str, Any] = {}
    if folder == path:
        rules, config = open_run(folder)
        details["config"] = _config_digest(rules, config)
        details["method"] = method_digest(rules, config)
        details["training_seed"] = config.seed
    progress = run_progress(folder)
    if progress is not None and progress < 1:
        details["training_progress"] = progress
    return details


def _config_digest(rules: Rules, config: Config) -> str:
    """The digest of every setting but the seed. Stored result files hold it, so it must not change."""
    return digest_of([f"{rules}{config.model_dump_json(exclude={'seed'})}".encode()])


def read_curve(folder: Path) -> list[dict[str, Any]]:
    """The learning curve: `steps`, `seconds`, `win_rate` and at some points `validation_win_rate`."""
    path = folder / CURVE
    points: list[dict[str, Any]] = _read_json(path).get("points", []) if path.is_file() else []
    return points


def write_curve(folder: Path, points: list[dict[str, Any]]) -> None:
    write_atomically(folder / CURVE, json.dumps({"format": FORMAT, "points": points}).encode())


def read_progress(folder: Path) -> list[dict[str, str]]:
    """The rows of `progress.csv`, the training log that SB3's tools read."""
    path = folder / PROGRESS
    if not path.is_file():
        return []
    check_size(path, _MAX_JSON_BYTES)
    try:
        return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))
    except (csv.Error, UnicodeDecodeError) as error:
        raise InputError(f"{path} is damaged: {error}") from None


def write_progress(folder: Path, rows: list[dict[str, str]]) -> None:
    columns = dict.fromkeys(name for row in rows for name in row)
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    write_atomically(folder / PROGRESS, text.getvalue().encode())


def _read_json(path: Path) -> dict[str, Any]:
    check_size(path, _MAX_JSON_BYTES)
    try:
        return dict(json.loads(path.read_bytes()))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error}") from None
