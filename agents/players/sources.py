"""Classifying a user's `agent` argument. Every function and command that takes an agent uses this module."""

import os
import re
from enum import Enum, auto
from pathlib import Path
from typing import Any

from ..storage.runs import is_run
from .importing import is_import_name

BUILT_IN = ("random", "greedy", "ppo", "search")
_SWEEP_DEPTH = 5


class Source(Enum):
    """The kinds of `agent` argument."""

    OBJECT = auto()
    """Neither text nor a path: a function, a model, an `Agent` or an `Evaluation`."""
    BUILT_IN = auto()
    IMPORT_NAME = auto()
    MODEL_ZIP = auto()
    RUN = auto()
    RUNS = auto()
    """A folder with runs in it: one for each seed, or those of a sweep."""
    WEIGHTS = auto()
    """A `.safetensors` file, or any other folder."""
    OTHER_FILE = auto()
    """In a comparison, this is a result file."""
    UNKNOWN = auto()


USER_SOURCES = (Source.OBJECT, Source.IMPORT_NAME, Source.MODEL_ZIP)
"""The agents that are a user's own code or model, rather than built in or trained by this package."""


def source_of(agent: Any) -> Source:
    """Classify an agent. A string is tried as a built-in name, then as a path, and then as `module:name`.

    A `Path` is always a path, so `Path("ppo")` is a folder and `"ppo"` is the built-in agent.
    """
    if not isinstance(agent, str | os.PathLike):
        return Source.OBJECT
    if agent in BUILT_IN:
        return Source.BUILT_IN
    path = Path(agent)
    if agent == "" or not path.exists():
        if isinstance(agent, str) and is_import_name(agent):
            return Source.IMPORT_NAME
        return Source.UNKNOWN
    if not path.is_dir():
        by_suffix = {".zip": Source.MODEL_ZIP, ".safetensors": Source.WEIGHTS}
        return by_suffix.get(path.suffix.lower(), Source.OTHER_FILE)
    if is_run(path):
        return Source.RUN
    return Source.RUNS if runs_under(path) else Source.WEIGHTS


def runs_under(folder: Path, depth: int = _SWEEP_DEPTH) -> list[Path]:
    """The runs in a folder and its subfolders, except hidden ones. `seed-2` comes before `seed-10`."""
    if is_run(folder):
        return [folder]
    inner = [path for path in folder.glob("[!.]*") if depth and path.is_dir()]
    inner.sort(key=lambda path: re.sub(r"(?<![\d.])\d+", lambda number: number[0].zfill(20), path.name))
    return [run for path in inner for run in runs_under(path, depth - 1)]
