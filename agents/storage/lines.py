"""Reading a text file line by line, gzipped or not, however it was saved."""

import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path

from solitaire_env.engine.checks import InputError

from .files import BOM, open_text

MAX_STEP_LIMIT = 100_000
MAX_LINE = 20 * MAX_STEP_LIMIT  # characters, with room for the moves of the longest game
_GZIP_MAGIC = b"\x1f\x8b"


class TornFileError(InputError):
    """A file ends in the middle of a record, as one does whose writer was killed."""


def read_lines(path: Path, *, keep_comments: bool = False) -> Iterator[tuple[int, str]]:
    """Each line's number and text, less blank lines and `#` comments. Only the last may lack a newline."""
    with path.open("rb") as raw:
        try:
            text = open_text(gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(_GZIP_MAGIC) else raw)
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE), ""), start=1):
                if len(line) == MAX_LINE:
                    raise InputError(
                        f"{path}, line {number}: longer than the limit of {MAX_LINE:,} characters, "
                        f"which holds any game within the step limit of {MAX_STEP_LIMIT:,}"
                    )
                line = line.removeprefix(BOM)
                if line.strip() and (keep_comments or not line.lstrip().startswith("#")):
                    yield number, line
        except EOFError:
            raise TornFileError(f"{path} is cut short; --resume finishes an interrupted run") from None
        except (zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{path} is damaged: {error}") from None
