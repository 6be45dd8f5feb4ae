"""The names of a user's classes and functions, in the form `module:name`, and importing by such a name."""

import importlib
import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from solitaire_env.engine.checks import InputError, unknown

_SCRIPT_MODULES = ("__main__", "__mp_main__")  # A process of `multiprocessing` has the script as the second.


def is_import_name(given: Any) -> bool:
    if not isinstance(given, str):
        return False
    module, _, name = given.partition(":")
    return all(map(str.isidentifier, [*module.split("."), *name.split(".")]))


def import_object(text: str, role: str, folder: str | None = None) -> Any:
    """Import the module of `module:name`, and return the object. The module's own errors pass through.

    Args:
        role: What error messages call the object, such as "agent".
        folder: The folder to search first. The default is the working folder.
    """
    module, _, name = text.partition(":")
    folder = folder or str(Path.cwd())
    if folder not in sys.path:
        sys.path.insert(0, folder)
    if not _exists(module):
        raise InputError(
            f"cannot import the {role} {text}: there is no module {module} "
            "in the working folder or among the installed packages"
        )
    found = importlib.import_module(module)
    for part in name.split("."):
        if not hasattr(found, part):
            public_names = (known for known in dir(found) if not known.startswith("_"))
            raise InputError(f"in {module}, {unknown('name', part, public_names)}")
        found = getattr(found, part)
    return found


def _exists(module: str) -> bool:
    if module in sys.modules:
        return True
    package = module.rpartition(".")[0]
    if package and not (_exists(package) and hasattr(importlib.import_module(package), "__path__")):
        return False
    return find_spec(module) is not None


def name_of(thing: Any) -> str:
    """The `module:name` of a class or a function. A partial has its function's, and an object its class's."""
    if isinstance(thing, partial):
        return name_of(thing.func)
    if not hasattr(thing, "__qualname__"):
        return name_of(type(thing))
    module = thing.__module__
    if module in _SCRIPT_MODULES:
        module = _script_name(sys.modules[module])
    return f"{module}:{thing.__qualname__}"


def _script_name(main: ModuleType) -> str:
    """The name under which another program would import the running script. A notebook has none."""
    if spec := getattr(main, "__spec__", None):
        return str(spec.name)
    stem = Path(getattr(main, "__file__", "")).stem
    return stem if stem.isidentifier() else "__main__"
