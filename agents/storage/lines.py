"""Reading a text file line by line. The file may be gzipped."""

import gzip
import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from solitaire_env.engine.checks import InputError

from .files import open_text

MAX_STEP_LIMIT = 100_000
MAX_LINE = 20 * MAX_STEP_LIMIT
"""The limit on the characters in a line. It is enough for the moves of the longest game."""
_GZIP_MAGIC = b"\x1f\x8b"
_BYTE_ORDER_MARK = "\ufeff"


class IncompleteFileError(InputError):
    """A file ends in the middle of a record, for example because the process that wrote it was killed."""


def read_lines(path: Path, *, keep_comments: bool = False) -> Iterator[tuple[int, str]]:
    """Yield the number and text of each line, except blank lines and lines that are `#` comments.

    The text includes its newline, which only the last line may lack.
    """
    with path.open("rb") as raw:
        try:
            is_gzipped = raw.peek(2).startswith(_GZIP_MAGIC)
            text = open_text(gzip.GzipFile(fileobj=raw) if is_gzipped else raw)
            lines = iter(lambda: text.readline(MAX_LINE), "")
            for number, line in enumerate(lines, start=1):
                if len(line) == MAX_LINE:
                    raise InputError(
                        f"{path}, line {number}: longer than the limit of {MAX_LINE:,} characters, "
                        f"which is enough for any game within the step limit of {MAX_STEP_LIMIT:,}"
                    )
                # If several files were concatenated, each of them may begin with a mark.
                line = line.removeprefix(_BYTE_ORDER_MARK)
                is_comment = line.lstrip().startswith("#")
                if line.strip() and (keep_comments or not is_comment):
                    yield number, line
        except EOFError:
            raise IncompleteFileError(f"{path} is incomplete; `resume=True` finishes it") from None
        except (zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{path} is damaged: {error}") from None


def read_objects(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield the number and the object of each line of a JSON Lines file."""
    for number, line in read_lines(path):
        try:
            item = json.loads(line)
        except (ValueError, RecursionError):
            if line.startswith("{") and not line.endswith("\n"):
                raise IncompleteFileError(
                    f"{path} is incomplete: it ends in the middle of line {number}; `resume=True` finishes it"
                ) from None
            item = None
        if not isinstance(item, dict):
            raise InputError(f"{path}, line {number}: a result file has one JSON object on each line")
        yield number, item
