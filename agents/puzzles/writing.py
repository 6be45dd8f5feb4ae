"""Writing a set of puzzles to a file, so that each puzzle is on disk as soon as it is made."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from solitaire_env.engine.checks import InputError

from ..storage.lines import Journal, whole_records, write_lines
from ..terminal import progress_bar
from ..workers import Pool
from .puzzle import Puzzle
from .puzzle_files import read_puzzles
from .sets import PuzzleSet


def write_puzzles(path: Path, puzzle_set: PuzzleSet, count: int, pool: Pool, resume: bool) -> None:
    """Write the first `count` puzzles. With `resume`, those that the file holds are not made again.

    The caller holds the file's lock.
    """
    puzzles = _stored_puzzles(path, puzzle_set, count) if resume and path.exists() else []
    stored_boards = {puzzle.board_bytes for puzzle in puzzles}
    candidates = puzzle_set.puzzles(pool, near=puzzles[-1] if puzzles else None)
    missing = (puzzle for puzzle in candidates if puzzle.board_bytes not in stored_boards)
    lines = [puzzle.to_dict() for puzzle in puzzles]
    journal = Journal(path, path, is_shared=False)
    with journal.opened(lines), progress_bar("making puzzles", True) as show:
        for puzzle in islice(missing, count - len(lines)):
            lines.append(puzzle.to_dict())
            journal.append(lines[-1])
            show(len(lines) / count, f"{len(lines):,} puzzles")
    write_lines(path, lines)  # Lines that are written together compress much better.


def _stored_puzzles(path: Path, puzzle_set: PuzzleSet, count: int) -> list[Puzzle]:
    puzzles = list(whole_records(read_puzzles(path)))
    if len(puzzles) > count:
        raise InputError(f"cannot resume {path}: it has {len(puzzles):,} puzzles, and not at most {count:,}")
    if not (all(map(puzzle_set.could_hold, puzzles)) and _begins_alike(puzzles, puzzle_set)):
        raise InputError(f"cannot resume {path}: it was made with other rules, split, level or release")
    return puzzles


def _begins_alike(stored: Sequence[Puzzle], puzzle_set: PuzzleSet) -> bool:
    """Make the first puzzles again, until they show that the file was not restricted to another level."""
    for old, new in zip(stored, puzzle_set.puzzles(Pool()), strict=False):
        if old.board_bytes != new.board_bytes:
            return False
        if puzzle_set.level is not None or old.level != stored[0].level:
            break
    return True
