"""Telling an error of a user's own code, which needs its traceback, from one about a file that they named."""

import re
import sysconfig
import traceback
from pathlib import Path

import solitaire_env

_FRAME = re.compile(r'^  File "([^<].*)", line \d+', re.MULTILINE)
_LIBRARIES = (
    Path(__file__).parents[1],
    Path(solitaire_env.__file__).parent,
    Path(sysconfig.get_path("stdlib")),
)
_INSTALLED = {"site-packages", "dist-packages"}


def passed_through_user_code(error: BaseException) -> bool:
    """This reads the traceback as text, because that is the form in which a worker's arrives."""
    files = _FRAME.findall("".join(traceback.format_exception(error)))
    return any(_is_users(Path(file)) for file in files)


def _is_users(file: Path) -> bool:
    is_installed = not _INSTALLED.isdisjoint(file.parts)
    return file.is_file() and not is_installed and not any(map(file.is_relative_to, _LIBRARIES))
