"""Importing the object that a user names as `module:name`."""

import importlib
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from solitaire_env.engine.checks import InputError, unknown

from .agent import reporting_agent_errors


def is_import_name(text: str) -> bool:
    """Whether `text` has the form `module:name`."""
    module, _, name = text.partition(":")
    return all(part.isidentifier() for part in [*module.split("."), *name.split(".")])


@dataclass(frozen=True)
class ImportName:
    """A `module:name` that any process can import. Calling it calls the object that it names.

    Attributes:
        text: The `module:name`.
        role: What error messages call the object, such as "agent".
        folder: The user's working folder, which is searched first.
    """

    text: str
    role: str
    folder: str = field(default_factory=lambda: str(Path.cwd()))

    def load(self) -> Any:
        """Import the module, and return the named object."""
        module, _, name = self.text.partition(":")
        package = module.partition(".")[0]
        if self.folder not in sys.path:
            sys.path.insert(0, self.folder)
        if package not in sys.modules and not find_spec(package):
            raise InputError(
                f"cannot import the {self.role} {self.text}: there is no module {module} "
                "in the working folder or among the installed packages"
            )
        with reporting_agent_errors(role=self.role):
            found = importlib.import_module(module)
        for part in name.split("."):
            if not hasattr(found, part):
                public_names = (known for known in dir(found) if not known.startswith("_"))
                raise InputError(f"in {module}, {unknown('name', part, public_names)}")
            found = getattr(found, part)
        return found

    def __call__(self, *arguments: Any) -> Any:
        return self.load()(*arguments)


def find_callable(given: Any, role: str) -> Callable[..., Any]:
    """Check that `given` is a callable or the `module:name` of one. The result can be sent to workers."""
    found = given
    if isinstance(given, str) and is_import_name(given):
        given = ImportName(given, role)
        found = given.load()
    if not callable(found):
        raise InputError(f"the {role} must be a callable or the module:name of one, not {found!r:.100}")
    function: Callable[..., Any] = given
    return function
