"""Reading a text file line by line, gzipped or not, however it was saved."""

import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path

from .._files import encoding_of

MAX_LINE = 2**24
_GZIP_MAGIC = b"\x1f\x8b"


class TornFileError(ValueError):
    """A file ends in the middle of a record, as one does whose writer was killed."""


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Each line's number and text, less blank lines and `#` comments. Only the last may lack a newline."""
    with path.open("rb") as raw:
        try:
            data = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(_GZIP_MAGIC) else raw
            text = io.TextIOWrapper(data, encoding_of(data.peek(2)), errors="replace")
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE), ""), start=1):
                if len(line) == MAX_LINE:
                    raise ValueError(
                        f"{path}, line {number}: longer than the limit of {MAX_LINE:,} characters"
                    )
                if line.strip() and not line.lstrip().startswith("#"):
                    yield number, line.removeprefix("\ufeff")
        except EOFError:
            raise TornFileError(f"{path} is cut short; --resume finishes an interrupted run") from None
        except (zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(f"{path} is damaged: {error}") from None
