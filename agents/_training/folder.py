"""A run's folder: what it holds, and how it is made and reopened."""

import dataclasses
import json
import shutil
import sys
from pathlib import Path
from typing import Any

import tomli_w

from solitaire_env import Rules

from .._environment import versions
from .._files import check_format, check_size, write_atomically
from .._weights import BEST, LAST
from .config import FORMAT as CONFIG_FORMAT
from .config import Config, load_config

FORMAT = "solitaire-run/1"
ABOUT = "run.json"
CONFIG = "config.toml"
CURVE = "curve.json"
TENSORBOARD = "tensorboard"
_MAX_JSON_BYTES = 2**28


def create_run(folder: Path, rules: Rules, config: Config, *, overwrite: bool) -> None:
    check_free(folder, overwrite=overwrite)
    folder.mkdir(parents=True, exist_ok=True)
    for name in (BEST, LAST, CURVE, "model.zip"):  # the user's own files stay
        (folder / name).unlink(missing_ok=True)
    shutil.rmtree(folder / TENSORBOARD, ignore_errors=True)
    about = {
        "format": FORMAT,
        "rules": dataclasses.asdict(rules),
        "command": sys.argv,
        "versions": versions("torch", "stable-baselines3", "sb3-contrib"),
    }
    write_config(folder, config)
    write_atomically(folder / ABOUT, json.dumps(about, indent=2).encode())


def check_free(folder: Path, *, overwrite: bool) -> None:
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not is_run(folder):
        raise FileExistsError(f"{folder} exists and is not a run's folder; choose another --out")
    if not overwrite:
        raise FileExistsError(f"{folder} already holds a run; use --resume, --overwrite or another --out")


def is_run(folder: Path) -> bool:
    return (folder / ABOUT).is_file()


def write_config(folder: Path, config: Config) -> None:
    settings = {"format": CONFIG_FORMAT} | config.model_dump(exclude_none=True)
    write_atomically(folder / CONFIG, tomli_w.dumps(settings).encode())


def open_run(folder: Path) -> tuple[Rules, Config]:
    if not is_run(folder):
        raise ValueError(f"{folder} is not a run's folder: it has no {ABOUT}")
    about = _read_json(folder / ABOUT)
    check_format(folder / ABOUT, about.get("format"), FORMAT)
    return Rules.of("titan", **about.get("rules", {})), load_config(folder / CONFIG, "titan", {})


def read_curve(folder: Path) -> list[dict[str, Any]]:
    """The learning curve: `steps`, `seconds`, `win_rate` and at some points `validation_win_rate`."""
    path = folder / CURVE
    points: list[dict[str, Any]] = _read_json(path).get("points", []) if path.is_file() else []
    return points


def write_curve(folder: Path, points: list[dict[str, Any]]) -> None:
    write_atomically(folder / CURVE, json.dumps({"format": FORMAT, "points": points}).encode())


def _read_json(path: Path) -> dict[str, Any]:
    check_size(path, _MAX_JSON_BYTES)
    try:
        return dict(json.loads(path.read_bytes()))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None
