"""Writing JSON Lines files: all at once, or one record at a time from any process."""

import gzip
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import islice
from pathlib import Path
from typing import Any

from filelock import FileLock

from .files import LOCK, beside, real_path, replacing

Line = dict[str, Any]

_LINES_PER_CHUNK = 500


def write_lines(path: Path, lines: Iterable[Line]) -> None:
    """Replace a file atomically. It is gzipped if its name ends in `.gz`."""
    _write(path, lines, _is_gzipped(path))


class Journal:
    """Appends records to a file in the order in which they are finished. It can be sent to workers.

    Args:
        path: The file.
        output: The file whose lock the command holds.
        is_shared: Whether several processes append, and so must take turns.
    """

    def __init__(self, path: Path, output: Path, is_shared: bool) -> None:
        self.path = real_path(path)
        self._is_gzipped = _is_gzipped(path)
        self._is_shared = is_shared
        self._output_lock = beside(output, LOCK)
        self._start = beside(path, ".start")
        self._turn = beside(path, ".turn")

    @contextmanager
    def opened(self, first_lines: Iterable[Line]) -> Iterator[None]:
        """Allow records to be appended after `first_lines`.

        Those lines wait in a hidden file until the first record, so work that fails at once changes nothing.
        """
        try:
            _write(self._start, first_lines, self._is_gzipped)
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
        return not self._start.exists()

    def append(self, line: Line) -> None:
        data = _encode([line], self._is_gzipped)
        with FileLock(self._turn).acquire(poll_interval=0.001) if self._is_shared else nullcontext():
            if not self.has_new_records:
                self._start.replace(self.path)
            with self.path.open("ab") as file:
                file.write(data)


def _is_gzipped(path: Path) -> bool:
    return real_path(path).suffix.lower() == ".gz"


def _write(path: Path, lines: Iterable[Line], is_gzipped: bool) -> None:
    remaining = iter(lines)
    with replacing(path) as file:
        # The header has a gzip member of its own, so it stays readable if the rest is cut off.
        file.write(_encode(islice(remaining, 1), is_gzipped))
        while chunk := list(islice(remaining, _LINES_PER_CHUNK)):
            file.write(_encode(chunk, is_gzipped))


def _encode(lines: Iterable[Line], is_gzipped: bool) -> bytes:
    """Each call makes a gzip member of its own, so an interrupted write does not damage earlier lines."""
    data = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines).encode()
    return gzip.compress(data, compresslevel=4, mtime=0) if is_gzipped else data
