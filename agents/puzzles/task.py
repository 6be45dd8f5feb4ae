"""The task of answering puzzles, which `run_task` runs, stores and resumes."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from solitaire_env.engine.checks import InputError

from ..evaluation.conditions import Conditions
from ..evaluation.runner import Task
from ..storage.lines import Line
from .answer_files import AnswerRecord, AnswersHeader, read_answers
from .playing import answer_puzzles
from .puzzle import Puzzle

_LARGEST_BATCH = 100  # Progress is shown after each batch.
_CHECKED_ANSWERS = 16


class PuzzleTask(Task[AnswerRecord]):
    """Collects one answer to each puzzle in `records`. It scores none, so that no answer waits for that."""

    key_name = "an answer to"

    def __init__(
        self, conditions: Conditions, seed: int, puzzles: Sequence[Puzzle], check_agent: bool
    ) -> None:
        spec = conditions.spec
        self.title = spec.name
        self.keys = puzzles
        self.batch_size = min(spec.batch_size, _LARGEST_BATCH)
        self.play = partial(answer_puzzles, conditions, seed)
        self.encode = AnswerRecord.to_line
        self.settings = AnswersHeader(
            agent=spec.name,
            details=spec.details | {"seed": seed},
            env_options=conditions.env.keywords,
            puzzles=len(puzzles),
        )
        self.records: dict[int, AnswerRecord] = {}
        self._set_names = {puzzle.set_name for puzzle in puzzles}
        self._check_agent = check_agent

    def header(self) -> Line:
        return self.settings.model_dump()

    def read(self, path: Path) -> tuple[int, Iterator[AnswerRecord]]:
        stored, records = read_answers(path)
        for name in ("agent", "details", "env_options"):
            old, new = getattr(stored, name), getattr(self.settings, name)
            if old != new:
                raise InputError(f"cannot resume {path}: its {name} is {old}, not {new}")
        return stored.puzzles, self._of_requested_sets(path, records)

    def _of_requested_sets(self, path: Path, records: Iterator[AnswerRecord]) -> Iterator[AnswerRecord]:
        for record in records:
            if record.puzzle.set_name not in self._set_names:
                raise InputError(
                    f"cannot resume {path}: it answers the set {record.puzzle.set_name}; "
                    "give that as the split, or give the file of its puzzles"
                )
            yield record

    def key_of(self, record: AnswerRecord) -> Puzzle:
        return record.puzzle

    def add(self, index: int, record: AnswerRecord) -> None:
        self.records[index] = record

    def status(self) -> str:
        return f"{len(self.records):,} puzzles"

    def continue_from(self, path: Path, adds_records: bool) -> None:
        if not self._check_agent:
            return
        first_records = islice(self.records.values(), _CHECKED_ANSWERS)
        stored = [record for record in first_records if record.reply is None]  # A reply may cost money.
        for index, replayed in self.play([record.puzzle for record in stored]):
            if replayed.moves != stored[index].moves:
                raise InputError(
                    f"cannot resume {path}: this agent answers its first puzzles differently. "
                    "To resume anyway, pass `check_agent=False`"
                )
