"""`DealList`: a list of deals that takes little memory, however long it is."""

import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from itertools import chain, starmap
from pathlib import Path
from typing import Any

from .files import naming_in_errors

_BLOCK_BYTES = 2**17

Deal = int | str
"""A deal number, or a deck written as its cards with spaces between them."""


class DealList:
    """Deal numbers or decks, in order.

    A long list is kept in a temporary file, which is open only while a block is written or read.
    """

    def __init__(self, deals: Iterable[Deal] = ()) -> None:
        self._count = 0
        self._path: Path | None = None
        self._blocks: list[tuple[int, int]] = []  # The offset and size of each block of lines in the file.
        self._tail = bytearray()  # The lines that follow those blocks.
        for deal in deals:
            self.append(deal)

    def append(self, deal: Deal) -> None:
        self._tail += f"{deal}\n".encode()
        self._count += 1
        if len(self._tail) >= _BLOCK_BYTES:
            self._write_block()

    def _write_block(self) -> None:
        with naming_in_errors(tempfile.gettempdir()):
            if self._path is None:
                descriptor, name = tempfile.mkstemp(prefix="solitaire-deals-")
                os.close(descriptor)
                self._path = Path(name)
                weakref.finalize(self, _remove_own_file, self._path, os.getpid())
            with self._path.open("ab") as file:
                offset = file.tell()
                size = file.write(self._tail)
                self._blocks.append((offset, size))
        self._tail = bytearray()

    def _read_block(self, offset: int, size: int) -> bytes:
        assert self._path is not None
        with self._path.open("rb") as file:
            file.seek(offset)
            return file.read(size)

    def __reduce__(self) -> tuple[Any, ...]:
        return DealList, (list(self),)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Deal]:
        for block in chain(starmap(self._read_block, self._blocks), [bytes(self._tail)]):
            for line in block.decode().splitlines():
                yield line if " " in line else int(line)


def _remove_own_file(path: Path, owner_pid: int) -> None:
    """Remove the temporary file, unless this is a forked process whose parent still needs the file."""
    if os.getpid() == owner_pid:
        path.unlink(missing_ok=True)
