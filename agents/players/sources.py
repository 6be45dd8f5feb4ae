"""Classifying a user's `agent` argument, and importing an object that is named as `module:name`."""

import os
import re
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Any

from solitaire_env.engine.checks import InputError

from ..imports import import_object, is_import_name
from ..storage.runs import is_run
from ..storage.zips import is_zip
from .agent import as_agent_error
from .built_in import BUILT_IN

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


def agent_source(agent: Any) -> Source:
    """Classify an agent. A string is tried as a built-in name, then as a path, and then as `module:name`.

    A `Path` is always a path, so `Path("ppo")` is a folder and `"ppo"` is the built-in agent.
    """
    if not isinstance(agent, str | os.PathLike):
        return Source.OBJECT
    if agent in BUILT_IN:
        return Source.BUILT_IN
    path = Path(agent)
    if agent == "" or not path.exists():
        return Source.IMPORT_NAME if is_import_name(agent) else Source.UNKNOWN
    if not path.is_dir():
        return _file_source(path)
    if is_run(path):
        return Source.RUN
    return Source.RUNS if runs_under(path) else Source.WEIGHTS


def _file_source(path: Path) -> Source:
    suffix = path.suffix.lower()
    if suffix == ".zip" or is_zip(path):  # SB3 adds no suffix to a name that has a dot.
        return Source.MODEL_ZIP
    return Source.WEIGHTS if suffix == ".safetensors" else Source.OTHER_FILE


def runs_under(folder: Path, depth: int = _SWEEP_DEPTH) -> list[Path]:
    """The runs in a folder and its subfolders, except hidden ones. `seed-2` comes before `seed-10`."""
    if is_run(folder):
        return [folder]
    if depth == 0:
        return []
    subfolders = sorted((path for path in folder.glob("[!.]*") if path.is_dir()), key=_natural_order)
    return [run for path in subfolders for run in runs_under(path, depth - 1)]


def _natural_order(path: Path) -> str:
    """Pad the whole numbers in a name with zeros, but not the digits after a decimal point."""
    return re.sub(r"(?<![\d.])\d+", lambda number: number[0].zfill(20), path.name)


@dataclass(frozen=True)
class ImportName:
    """A `module:name` that any process can import. Calling it calls the object that it names."""

    text: str
    role: str
    """What error messages call the object, such as "agent"."""
    folder: str = field(default_factory=os.getcwd)
    """The user's working folder, which is searched first."""

    def load(self) -> Any:
        """Import the module, and return the named object."""
        try:
            return import_object(self.text, self.role, self.folder)
        except InputError:
            raise
        except Exception as error:
            raise as_agent_error(error, self.role) from error

    def __call__(self, *arguments: Any) -> Any:
        return self.load()(*arguments)


def find_callable(given: Any, role: str) -> Any:
    """Check that `given` is a callable or the `module:name` of one. The result can be sent to workers."""
    imported = ImportName(given, role) if is_import_name(given) else None
    found = imported.load() if imported else given
    if not callable(found):
        raise InputError(f"the {role} must be a callable or the module:name of one, not {found!r:.100}")
    return imported or given
