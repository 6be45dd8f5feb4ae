"""Files of lines, which may be gzipped: reading them, and writing JSON Lines at once or record by record."""

import gzip
import json
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

from solitaire_env.engine.checks import InputError

from .files import LOCK, beside, open_text, real_path, replacing

MAX_STEP_LIMIT = 100_000
MAX_LINE = 20 * MAX_STEP_LIMIT
"""The limit on the characters in a line. It is enough for the moves of the longest game."""
_GZIP_MAGIC = b"\x1f\x8b"
_LINES_PER_CHUNK = 500

Line = dict[str, Any]
Record = TypeVar("Record")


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
                # If several files were concatenated, each of them may begin with a byte order mark.
                line = line.removeprefix("\ufeff")
                is_comment = line.lstrip().startswith("#")
                if line.strip() and (keep_comments or not is_comment):
                    yield number, line
        except EOFError:
            raise IncompleteFileError(f"{path} is incomplete; `resume=True` finishes it") from None
        except (zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{path} is damaged: {error}") from None


def read_objects(path: Path) -> Iterator[tuple[int, Line]]:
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
            raise InputError(f"{path}, line {number}: expected one JSON object on each line")
        yield number, item


def whole_records(records: Iterable[Record]) -> Iterator[Record]:
    """Leave out a last record that was only partly written."""
    with suppress(IncompleteFileError):
        yield from records


def write_lines(path: Path, lines: Iterable[Line]) -> None:
    """Replace a file atomically. It is gzipped if its name ends in `.gz`."""
    remaining = iter(lines)
    real = real_path(path)
    with replacing(path) as file:
        # The header has a gzip member of its own, so it stays readable if the rest is cut off.
        file.write(_encode(real, islice(remaining, 1)))
        while chunk := list(islice(remaining, _LINES_PER_CHUNK)):
            file.write(_encode(real, chunk))


class Journal:
    """Appends records to `path` as they are finished. It can be sent to workers.

    The command holds the lock of `output`. If the journal `is_shared`, several processes take turns.
    """

    def __init__(self, path: Path, output: Path, is_shared: bool) -> None:
        self.path = real_path(path)
        self._is_shared = is_shared
        self._output_lock = beside(output, LOCK)
        self._start = beside(path, f".start{self.path.suffix}")
        self._turn = beside(path, ".turn")

    @contextmanager
    def opened(self, first_lines: Iterable[Line]) -> Iterator[None]:
        """Allow records to be appended after `first_lines`.

        Those lines wait in a hidden file until the first record, so work that fails at once changes nothing.
        """
        try:
            write_lines(self._start, first_lines)
            yield
        finally:
            self._start.unlink(missing_ok=True)
            self._turn.unlink(missing_ok=True)

    @property
    def is_reachable(self) -> bool:
        """False on a machine of a cluster that does not share the file's folder."""
        return self._output_lock.exists()

    @property
    def has_new_records(self) -> bool:
        """On NFS, this can stay False for some seconds after another machine has appended a record."""
        return not self._start.exists()

    def publish(self) -> None:
        """Replace the file with the first lines, unless some process has done that."""
        with suppress(FileNotFoundError):
            self._start.replace(self.path)

    def append(self, line: Line) -> None:
        data = _encode(self.path, [line])
        turn = FileLock(self._turn).acquire(poll_interval=0.001) if self._is_shared else nullcontext()
        with turn:
            self.publish()
            with self.path.open("ab") as file:
                file.write(data)


def _encode(path: Path, lines: Iterable[Line]) -> bytes:
    """Each call makes a gzip member of its own, so an interrupted write does not damage earlier lines."""
    data = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines).encode()
    return gzip.compress(data, compresslevel=4, mtime=0) if path.suffix.lower() == ".gz" else data
