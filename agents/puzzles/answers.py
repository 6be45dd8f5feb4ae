"""`PuzzleEvaluation`: the report on an agent's answers to puzzles, also from a stored file of them."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from solitaire_env import Rules
from solitaire_env.engine.checks import InputError
from solitaire_env.engine.rules import describe_rules

from ..results.intervals import Numbers, mean_interval
from ..storage.files import StrPath, checking, digest_of
from ..terminal import format_table, printable
from .answer_files import AnswerRecord, AnswersHeader, read_answers
from .puzzle import HIGHEST_SCORE, LOWEST_SCORE, Puzzle
from .scoring import score_answers


class LevelScore(NamedTuple):
    """The number of `puzzles` of one level, their `mean_score`, and its 95% interval `ci95`."""

    puzzles: int
    mean_score: float
    ci95: tuple[float, float]


class PuzzleEvaluation:
    """An agent's scores on puzzles, from `evaluate_puzzles`. Printing it gives a report.

    Attributes:
        name: The agent's name.
        rules: The rules of the puzzles.
        set_name: The name of the puzzles' set, such as `"test-v2"`.
        digest: A short hash of the puzzles, in any order. Reports with the same one are on the same puzzles.
        puzzles: The puzzles that were answered.
        scores: Shape (puzzles,): the score of each answer.
        mean_score: The mean of `scores`.
        ci95: Student's 95% interval of `mean_score`.
        by_level: For each level that occurs, a named tuple of `puzzles` (a count), `mean_score` and `ci95`.
        notes: Facts to report with the scores, such as that a token limit cut off some replies.
    """

    def __init__(self, header: AnswersHeader, records: Sequence[AnswerRecord]) -> None:
        self._header = header
        self.name = header.agent
        self.puzzles = [record.puzzle for record in records]
        self._splits = sorted({puzzle.split for puzzle in self.puzzles})
        self.rules = self.puzzles[0].rules
        self.set_name = " and ".join(sorted({puzzle.set_name for puzzle in self.puzzles}))
        self.digest: str | None = digest_of(sorted(map(_identity, self.puzzles)))
        self.scores = np.array([record.score for record in records])
        _, self.mean_score, self.ci95 = _statistics(self.scores)
        levels = np.array([puzzle.level for puzzle in self.puzzles])
        self.by_level = {
            level: _statistics(self.scores[levels == level]) for level in np.unique(levels).tolist()
        }
        self.notes = _notes(records, self.missing)

    @property
    def missing(self) -> int:
        """The number of requested puzzles that have no answer, because their file was not finished."""
        return max(self._header.puzzles - len(self.scores), 0)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # The pickles of release 2.0.0 have only the splits of their puzzles.
        set_name = " and ".join(f"{split}-v1" for split in state["_splits"])
        vars(self).update({"puzzles": [], "set_name": set_name, "digest": None} | state)

    def to_dict(self) -> dict[str, Any]:
        """Return the settings and the statistics, as `solitaire evaluate --puzzles N --json` prints them."""
        return self._header.model_dump(exclude={"format"}) | {
            "rules": dataclasses.asdict(self.rules),
            "splits": self._splits,
            "set": self.set_name,
            "digest": self.digest,
            **_statistics(self.scores)._asdict(),
            "by_level": {level: score._asdict() for level, score in self.by_level.items()},
            "notes": self.notes,
        }

    def __str__(self) -> str:
        levels: dict[int | str, LevelScore] = {**self.by_level, "all": _statistics(self.scores)}
        rows = [
            [str(level), f"{count:,}", f"{mean:z.2f}", f"{low:z.2f} to {high:z.2f}"]
            for level, (count, mean, (low, high)) in levels.items()
        ]
        title = f"{self.name} on {self.set_name} puzzles of {describe_rules(self.rules)}"
        if self.digest:
            title += f" (digest {self.digest})"
        lines = [
            printable(title),
            format_table(["level", "puzzles", "mean score", "95% interval"], rows),
            printable(f"details: {self._header.details}"),
            *(f"note: {note}" for note in self.notes),
        ]
        return "\n".join(lines)


def _identity(puzzle: Puzzle) -> bytes:
    """All that the scores of a puzzle's answers depend on."""
    rules = describe_rules(puzzle.rules)
    scale = (puzzle.seed, puzzle.value_of_dealing, puzzle.value_of_reference)
    return repr((rules, puzzle.board_bytes, puzzle.reference, scale)).encode()


def _statistics(scores: Numbers) -> LevelScore:
    low, high = mean_interval(scores) or (LOWEST_SCORE, HIGHEST_SCORE)
    return LevelScore(len(scores), float(scores.mean()), (max(low, LOWEST_SCORE), min(high, HIGHEST_SCORE)))


def _notes(records: Sequence[AnswerRecord], missing: int) -> list[str]:
    unplayed = [record for record in records if record.reply is not None and not record.moves]
    cut_off = sum(record.is_cut_off for record in unplayed)
    counts = {
        "replies had no legal move, and scored -1": len(unplayed) - cut_off,
        "replies were cut off by the token limit, and scored -1": cut_off,
        "of the requested puzzles have no answer": missing,
    }
    return [f"{count:,} {text}" for text, count in counts.items() if count > 0]


def check_sample(puzzles: Sequence[Puzzle], rules: Rules) -> None:
    """Raise unless the puzzles are of these rules, and their positions all differ."""
    first_places: dict[tuple[int, ...], int] = {}
    for place, puzzle in enumerate(puzzles, start=1):
        if puzzle.rules != rules:
            raise InputError(
                f"some puzzles are of {describe_rules(puzzle.rules)}, not of {describe_rules(rules)}"
            )
        first_place = first_places.setdefault(puzzle.board_bytes, place)
        if first_place != place:
            raise InputError(
                f"puzzle {place:,} repeats puzzle {first_place:,}, which would make the interval too narrow. "
                "To score several answers to one puzzle, use score_answers"
            )


def add_scores(records: Sequence[AnswerRecord], workers: int, ray: str | None, progress: bool) -> None:
    """Score the records that have no score."""
    unscored = [record for record in records if record.score is None]
    puzzles = [record.puzzle for record in unscored]
    answers = [record.answer for record in unscored]
    scores = score_answers(puzzles, answers, workers=workers, ray=ray, progress=progress)
    for record, score in zip(unscored, scores, strict=True):
        record.score = score


def load_answers(path: StrPath, *, workers: int = 1, ray: str | None = None) -> PuzzleEvaluation:
    """Read a file of answers with the scores that it states. An answer that has none is scored."""
    header, records = _read_sample(Path(path))
    add_scores(records, workers, ray, progress=False)
    return PuzzleEvaluation(header, records)


def rescore_answers(path: StrPath, *, workers: int = 1, ray: str | None = None) -> PuzzleEvaluation:
    """Score the moves in a file of answers again. The scores that the file states are not used.

    `path` is a file that `evaluate_puzzles` wrote. `workers` and `ray` are as in `evaluate_agent`.

    Raises:
        ValueError: The file is damaged, or has two answers to one puzzle.
    """
    header, records = _read_sample(Path(path))
    for record in records:
        record.score = None
    add_scores(records, workers, ray, progress=False)
    return PuzzleEvaluation(header, records)


def _read_sample(path: Path) -> tuple[AnswersHeader, list[AnswerRecord]]:
    header, lines = read_answers(path)
    records = list(lines)
    if not records:
        raise InputError(f"{path} holds no answers")
    with checking(str(path)):
        check_sample([record.puzzle for record in records], records[0].puzzle.rules)
    return header, records
