"""Writing a result file while its games are played."""

from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

from .files import real_path, replacing
from .results import GameRecord, Header, encode_header, encode_records, read_results

_GAMES_PER_CHUNK = 500

Finished = dict[int, GameRecord]
"""Finished games. The key is the index of the game's deal in the evaluation."""


class StoredGames(NamedTuple):
    """The games that a resumed evaluation starts with."""

    path: Path
    in_order: int
    """The number of games at the start of the file at `path`, before the first one that is missing."""
    after_gap: Finished
    """The stored games that come after the first missing one."""
    is_extension: bool
    """Whether the evaluation adds games to a finished file."""


def extension_path(path: Path) -> Path:
    """The temporary copy to which games are added when a finished file is extended.

    The copy replaces the finished file only when all the new games have been written.
    """
    real = real_path(path)
    return real.with_name(f".extended.{real.name}")


class ResultWriter:
    """Keeps a file's games in deal order. The file is not changed until there is a new game to write.

    The first write replaces the file atomically, and later writes append to it.
    """

    def __init__(self, path: Path, header: Header, stored: StoredGames | None) -> None:
        self._final_path = path
        self._path = extension_path(path) if stored and stored.is_extension else path
        self._header = header
        self._stored = stored
        self._waiting = dict(stored.after_gap) if stored else {}
        self._has_new_games = False
        # The numbers of games and of bytes written. They are one tuple, so that an interrupt cannot come
        # between the updates of the two.
        self._written = (stored.in_order if stored else 0, 0)

    def add(self, games: Mapping[int, GameRecord]) -> None:
        """Take finished games, and write them unless an earlier game is still missing."""
        self._waiting.update(games)
        self._has_new_games = True
        count, _ = self._written
        has_no_gap = max(self._waiting) == count + len(self._waiting) - 1
        if has_no_gap:
            self._write()

    def finish(self) -> None:
        """Complete the file. Every game must have been stored or added."""
        self._write()
        if self._path != self._final_path:
            self._path.replace(real_path(self._final_path))
        elif self._has_new_games:
            extension_path(self._path).unlink(missing_ok=True)

    def abort(self, games: Mapping[int, GameRecord]) -> None:
        """Write these games and all that are waiting, with gaps where games did not finish."""
        self._waiting.update(games)
        if games or self._has_new_games:
            self._write()

    def _write(self) -> None:
        count, size = self._written
        records = [self._waiting[index] for index in sorted(self._waiting) if index >= count]
        is_appending = size > 0
        with self._path.open("r+b") if is_appending else replacing(self._path) as file:
            if is_appending:
                file.seek(size)
                file.truncate()  # An interrupted write may have left part of a line.
            else:
                self._write_start(file)
            if records:
                file.write(encode_records(records, self._path))
            size = file.tell()
        self._written = (count + len(records), size)
        self._waiting.clear()

    def _write_start(self, file: BinaryIO) -> None:
        """Write the header, and copy the stored games that come before the first missing one."""
        file.write(encode_header(self._header, self._path))
        if self._stored:
            _, stored_records = read_results(self._stored.path)
            records = islice(stored_records, self._stored.in_order)
            while chunk := list(islice(records, _GAMES_PER_CHUNK)):
                file.write(encode_records(chunk, self._path))
