"""Playing one batch of games so that those that finish survive a failure."""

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
"""Deals, each with its place in the evaluation."""

_FINISHED = "_finished_games"


class Journal:
    """A folder in which workers record each game as it ends, since they may be stopped at any time.

    It has a file for each job whose games the result file lacks.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def file_for(self, first_place: int) -> Path:
        return self.folder / f"{first_place}.jsonl"

    def games(self) -> Finished:
        found = {}
        for path in self.folder.iterdir():
            for line in path.read_text().splitlines():
                with suppress(ValueError):  # The worker was stopped in the middle of this line.
                    place, fields = json.loads(line)
                    found[place] = GameRecord(**fields)
        return found


@contextmanager
def journal_beside(out: Path) -> Iterator[Journal]:
    """An empty journal, which is removed afterwards. The caller must hold the lock on `out`."""
    real = real_path(out)
    folder = real.with_name(f".{real.name}.journal")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    try:
        yield Journal(folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def play_job(play: Play, journal: Journal | None, job: Job) -> Finished:
    """Play a job's deals. An exception carries the games that had finished, for `take_finished_games`."""
    places, deals = zip(*job, strict=True)
    finished: Finished = {}
    # A machine in a Ray cluster may not see the journal's folder.
    path = journal.file_for(places[0]) if journal and journal.folder.is_dir() else None
    try:
        with path.open("w", buffering=1) if path else nullcontext() as file:
            for slot, record in play(deals, None):
                finished[places[slot]] = record
                if file:
                    file.write(json.dumps([places[slot], vars(record)]) + "\n")
    except BaseException as error:
        vars(error)[_FINISHED] = finished
        raise
    return finished


def take_finished_games(error: BaseException) -> Finished:
    finished: Finished = vars(error).pop(_FINISHED, {})
    return finished
