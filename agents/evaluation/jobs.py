"""Playing one batch of games in such a way that finished games are not lost if the batch fails."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from ..storage.deal_list import Deal
from ..storage.files import real_path
from ..storage.results import GameRecord
from ..storage.writer import Finished
from .games import Play

Job = list[tuple[int, Deal]]
"""A batch of deals, each with its index in the evaluation."""

_FINISHED_ATTRIBUTE = "_finished_games"


class Journal:
    """A folder in which workers record each game as it ends, because a worker may be stopped at any time.

    It has one file for each job whose games are not yet in the result file.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def file_for(self, first_index: int) -> Path:
        return self.folder / f"{first_index}.jsonl"

    def games(self) -> Finished:
        found = {}
        for path in self.folder.iterdir():
            for line in path.read_text().splitlines():
                with suppress(ValueError):  # The worker was stopped in the middle of this line.
                    index, fields = json.loads(line)
                    found[index] = GameRecord(**fields)
        return found


@contextmanager
def journal_beside(out: Path) -> Iterator[Journal]:
    """Create an empty journal next to `out`, and remove it afterwards. The caller must have locked `out`."""
    real = real_path(out)
    folder = real.with_name(f".{real.name}.journal")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    try:
        yield Journal(folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def play_job(play: Play, journal: Journal | None, job: Job) -> Finished:
    """Play a job's deals. If that raises, the finished games are attached to the exception."""
    indices, deals = zip(*job, strict=True)
    finished: Finished = {}
    # A machine in a Ray cluster may not see the journal's folder.
    path = journal.file_for(indices[0]) if journal and journal.folder.is_dir() else None
    try:
        with path.open("w", buffering=1) if path else nullcontext() as file:
            for slot, record in play(deals, None):
                finished[indices[slot]] = record
                if file:
                    file.write(json.dumps([indices[slot], vars(record)]) + "\n")
    except BaseException as error:
        vars(error)[_FINISHED_ATTRIBUTE] = finished
        raise
    return finished


def take_finished_games(error: BaseException) -> Finished:
    """Remove and return the games that `play_job` attached to an exception."""
    finished: Finished = vars(error).pop(_FINISHED_ATTRIBUTE, {})
    return finished
