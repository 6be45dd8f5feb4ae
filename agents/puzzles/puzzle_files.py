"""Reading files of puzzles."""

from collections.abc import Iterator
from pathlib import Path

from solitaire_env.engine.checks import InputError

from ..storage.files import StrPath, check_format, checking
from ..storage.lines import IncompleteFileError, read_objects
from .puzzle import FORMAT, Puzzle


def load_puzzles(path: StrPath) -> list[Puzzle]:
    """Read a file that `solitaire puzzles` wrote. A damaged line raises a `ValueError` that names it."""
    try:
        puzzles = list(read_puzzles(Path(path)))
    except IncompleteFileError:
        raise InputError(f"{path} is incomplete: it ends in the middle of a puzzle") from None
    if not puzzles:
        raise InputError(f"{path} holds no puzzles")
    return puzzles


def read_puzzles(path: Path) -> Iterator[Puzzle]:
    for number, line in read_objects(path):
        with checking(f"{path}, line {number}"):
            check_format(path, line.get("format"), FORMAT)
            yield Puzzle.from_dict(line)
