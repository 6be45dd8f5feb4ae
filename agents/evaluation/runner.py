"""Running a task on workers, so that each of its records is on disk as soon as it is finished.

Whichever process finishes a record appends it to the output file. Resuming reads that file, and does what it
lacks. When the work stops, the file is sorted. Nothing here depends on what a record is.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from solitaire_env.engine.checks import InputError

from ..storage.deals import Deals
from ..storage.files import StrPath, locked_output, real_path
from ..storage.lines import Journal, Line, whole_records, write_lines
from ..terminal import progress_bar
from ..workers import open_pool

Record = TypeVar("Record")


class RunOptions(NamedTuple):
    """Where a task runs and is stored. `evaluate_agent` documents each field."""

    workers: int
    ray: str | None
    progress: bool
    out: StrPath | None = None
    resume: bool = False
    overwrite: bool = False
    check_agent: bool = True


class Task(ABC, Generic[Record]):
    """Work that makes one record for each key, such as a game for each deal.

    Only `play` and `encode` are sent to workers.
    """

    title: str
    keys: Deals | Sequence[Hashable]
    key_name = "deal"
    batch_size: int
    play: Callable[[Sequence[Any]], Iterator[tuple[int, Record]]]
    """Takes a batch of keys, and yields each key's index in the batch with its record, as it is finished."""
    encode: Callable[[Record], Line]

    @abstractmethod
    def header(self) -> Line:
        """The first line of the file."""

    @abstractmethod
    def read(self, path: Path) -> tuple[int | None, Iterator[Record]]:
        """Return how many records a file's header promises, and its records. Raise if its settings differ."""

    @abstractmethod
    def key_of(self, record: Record) -> Hashable: ...

    @abstractmethod
    def add(self, index: int, record: Record) -> None:
        """Take the stored or new record of `keys[index]`. Records arrive in any order."""

    @abstractmethod
    def status(self) -> str:
        """The text beside the progress bar."""

    def continue_from(self, path: Path, adds_records: bool) -> None:
        """Called after the records of a resumed file were added. It may raise, or change the header."""


def run_task(task: Task[Any], run: RunOptions) -> None:
    """Give `task` every record: those that a resumed file holds, and new ones for the other keys."""
    is_stored = bytearray(len(task.keys))
    if run.resume and (run.out is None or run.overwrite):
        raise InputError("to resume, give the result file as `out`, and not `overwrite=True`")
    if run.out is None:
        _play_missing(task, is_stored, run, None)
        return
    out = Path(run.out)
    with locked_output(out, run.overwrite, resume=run.resume):
        source, target = None, out
        if run.resume and out.exists() and out.stat().st_size > 0:
            source, target = _resume(task, out, is_stored)
        journal = Journal(target, out, is_shared=run.workers != 1 or run.ray is not None)
        with journal.opened(_sorted_lines(task, source)):
            _fill_journal(task, is_stored, run, journal)
        if target != out:
            target.replace(real_path(out))
        elif run.overwrite:
            _extension_of(out).unlink(missing_ok=True)


def _fill_journal(task: Task[Any], is_stored: bytearray, run: RunOptions, journal: Journal) -> None:
    """Append the missing records to the journal's file, and sort it however the work ends."""
    if all(is_stored):
        journal.publish()
        return
    try:
        _play_missing(task, is_stored, run, journal)
    except BaseException:
        if journal.has_new_records:
            write_lines(journal.path, _sorted_lines(task, journal.path))
        raise
    write_lines(journal.path, _sorted_lines(task, journal.path, is_complete=True))


def _play_missing(task: Task[Any], is_stored: bytearray, run: RunOptions, journal: Journal | None) -> None:
    done = is_stored.count(1)
    if done == len(is_stored):
        return
    missing = ((index, key) for index, key in enumerate(task.keys) if not is_stored[index])
    play_batch = partial(_play_batch, task.play, task.encode, journal)
    with open_pool(run.workers, run.ray) as pool, progress_bar(task.title, run.progress) as show:
        size = pool.job_size(len(task.keys) - done, task.batch_size)
        for records, are_stored in pool.map(play_batch, _batches(missing, size)):
            for index, record in records:
                if journal and not are_stored:
                    journal.append(task.encode(record))
                task.add(index, record)
            done += len(records)
            show(done / len(task.keys), task.status())


def _batches(items: Iterator[Any], size: int) -> Iterator[list[Any]]:
    while batch := list(islice(items, size)):
        yield batch


def _play_batch(
    play: Callable[..., Any], encode: Callable[..., Line], journal: Journal | None, batch: list[Any]
) -> tuple[list[Any], bool]:
    """Return the records with their indices, and whether this process could store them."""
    indices, keys = zip(*batch, strict=True)
    if journal and not journal.is_reachable:
        journal = None
    records = []
    for slot, record in play(keys):
        if journal:
            journal.append(encode(record))
        records.append((indices[slot], record))
    return records, journal is not None


def _resume(task: Task[Any], out: Path, is_stored: bytearray) -> tuple[Path, Path]:
    """Add the stored records to `task`. Return the file that holds them, and the file to append to.

    A finished file stays finished while it is extended, because the new records go to a copy of it.
    """
    promised, records = task.read(out)
    count = sum(1 for _ in whole_records(records))
    is_finished = count == promised
    source = target = out
    if is_finished and count < len(task.keys):
        target = _extension_of(out)
        if _continues(task, target, out):
            source = target
    for place, (index, record) in enumerate(_stored(task, source)):
        # A finished file can be extended only by keys that come after all of its own.
        is_of_finished_file = is_finished and place < count
        if is_of_finished_file and index >= count:
            raise _not_requested(task, source, task.key_of(record))
        task.add(index, record)
        is_stored[index] = True
    task.continue_from(source, adds_records=not all(is_stored))
    return source, target


def _extension_of(out: Path) -> Path:
    real = real_path(out)
    return real.with_name(f".extended.{real.name}")


def _continues(task: Task[Any], extension: Path, out: Path) -> bool:
    """Whether `extension` exists and extends `out`, and not an earlier file of that name."""
    try:
        extended = whole_records(task.read(extension)[1])
        return all(record == next(extended, None) for record in task.read(out)[1])
    except (FileNotFoundError, InputError):
        return False


def _stored(task: Task[Record], path: Path) -> Iterator[tuple[int, Record]]:
    """Yield a file's records with the indices of their keys. A key may occur several times."""
    requested = enumerate(task.keys)
    passed: dict[Hashable, list[int]] = {}  # The keys that were passed in the search for another one.
    for record in whole_records(task.read(path)[1]):
        wanted = task.key_of(record)
        while wanted not in passed:
            index, key = next(requested, (None, None))
            if index is None:
                raise _not_requested(task, path, wanted)
            passed.setdefault(key, []).append(index)
        yield passed[wanted].pop(0), record
        if not passed[wanted]:
            del passed[wanted]


def _sorted_lines(task: Task[Any], path: Path | None, is_complete: bool = False) -> Iterator[Line]:
    """Yield the task's header, and then the records in `path` in the order of the keys.

    If the file `is_complete`, a missing record raises, so that a partial view never replaces the file.
    """
    yield task.header()
    if path is None:
        return
    waiting = {}
    expected = 0
    for index, record in _stored(task, path):
        waiting[index] = record
        while expected in waiting:
            yield task.encode(waiting.pop(expected))
            expected += 1
    if is_complete and expected < len(task.keys):
        raise InputError(f"{path} lacks some of the records that were written; `resume=True` finishes it")
    for index in sorted(waiting):
        yield task.encode(waiting[index])


def _not_requested(task: Task[Any], path: Path, key: Hashable) -> InputError:
    name = f"{task.key_name} {key!s:.23}"
    return InputError(f"cannot resume {path}: it has {name}, which is not requested at that position")
