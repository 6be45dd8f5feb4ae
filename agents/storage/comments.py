"""Reading a text file that a user wrote, or saved from a spreadsheet, without its `#` comments."""

import re
from collections.abc import Iterator
from pathlib import Path

from solitaire_env.engine.checks import InputError

from .lines import read_lines

_SPREADSHEET_ERROR = re.compile(
    r'#((?i:\w/\w)|N[AV]|[A-Z]+_[A-Z]+|[¡¿]?[^\Wa-z][^\sa-z,;"]*[!?])(?![^\s,;"\]])'
)
"""A cell such as `#N/A`, `#GETTING_DATA`, `#REF!` or `#NAME?`, also in translation: `#NV`, `#¡VALOR!`."""
SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[\s,;]*', re.IGNORECASE)
"""A line such as `sep=;`, which tells Excel what separates the cells of a CSV file."""


def read_without_comments(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the number of each line, and its text before any `#`, unless that is an empty row.

    A spreadsheet's error value also begins with `#`. It means that a deal is missing, so it is an error.
    """
    for number, line in read_lines(path, keep_comments=True):
        text = line.partition("#")[0]
        if error := _SPREADSHEET_ERROR.match(line, len(text)):
            raise InputError(
                f"{path}, line {number}: {error[0][:40]!r} is a spreadsheet's error value; "
                "correct that cell, or if this is a comment, put a space after the #"
            )
        if re.search(r'[^\s,;"]', text):
            yield number, text
