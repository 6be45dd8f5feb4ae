"""An agent's answers to puzzles: their statistics, and the file that stores them."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pydantic

from solitaire_env.engine.checks import InputError
from solitaire_env.engine.rules import describe_rules

from ..results.intervals import Numbers, mean_interval
from ..storage.files import StrPath, check_format, checking
from ..storage.lines import read_objects
from ..terminal import format_table, printable
from .puzzle import HIGHEST_SCORE, LOWEST_SCORE, Answer, Puzzle, score_answers

FORMAT = "solitaire-answers/1"


class ScoredAnswer(pydantic.BaseModel):
    """One line of a file of answers. It includes the puzzle, so the file is enough to score it again."""

    score: float = pydantic.Field(ge=LOWEST_SCORE, le=HIGHEST_SCORE)
    moves: list[str]
    """The legal moves that the agent played."""
    reply: str | None = None
    """The end of a text agent's reply."""
    is_cut_off: bool = False
    puzzle: Puzzle


class AnswersHeader(pydantic.BaseModel):
    format: str = FORMAT
    agent: str
    details: dict[str, Any]
    env_options: dict[str, Any]
    puzzles: int
    """The number of puzzles that were requested."""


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
        scores: Shape (puzzles,): the score of each answer.
        mean_score: The mean of `scores`.
        ci95: Student's 95% interval of `mean_score`.
        by_level: For each level that occurs, a named tuple of `puzzles` (a count), `mean_score` and `ci95`.
        notes: Facts to report with the scores, such as that a token limit cut off some replies.
    """

    def __init__(self, header: AnswersHeader, answers: Sequence[ScoredAnswer]) -> None:
        self._header = header
        self._splits = sorted({answer.puzzle.split for answer in answers})
        self.name = header.agent
        self.rules = answers[0].puzzle.rules
        self.scores = np.array([answer.score for answer in answers])
        _, self.mean_score, self.ci95 = _statistics(self.scores)
        levels = np.array([answer.puzzle.level for answer in answers])
        self.by_level = {
            level: _statistics(self.scores[levels == level]) for level in np.unique(levels).tolist()
        }
        unplayed = [answer for answer in answers if answer.reply is not None and not answer.moves]
        cut_off = sum(answer.is_cut_off for answer in unplayed)
        counts = {
            "replies had no legal move, and scored -1": len(unplayed) - cut_off,
            "replies were cut off by the token limit, and scored -1": cut_off,
            "of the requested puzzles have no answer": max(header.puzzles - len(answers), 0),
        }
        self.notes = [f"{count:,} {text}" for text, count in counts.items() if count]

    def to_dict(self) -> dict[str, Any]:
        """Return the settings and the statistics, as `solitaire evaluate --puzzles N --json` prints them."""
        return self._header.model_dump(exclude={"format"}) | {
            "rules": dataclasses.asdict(self.rules),
            "splits": self._splits,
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
        title = f"{self.name} on {' and '.join(self._splits)} puzzles of {describe_rules(self.rules)}"
        table = format_table(["level", "puzzles", "mean score", "95% interval"], rows)
        details = f"details: {self._header.details}"
        return "\n".join([printable(title), table, printable(details), *map("note: {}".format, self.notes)])


def _statistics(scores: Numbers) -> LevelScore:
    low, high = mean_interval(scores) or (LOWEST_SCORE, HIGHEST_SCORE)
    return LevelScore(len(scores), float(scores.mean()), (max(low, LOWEST_SCORE), min(high, HIGHEST_SCORE)))


def read_answers(path: Path) -> tuple[AnswersHeader, Iterator[ScoredAnswer]]:
    """Return a file's header, and an iterator that reads and checks its answers lazily."""
    objects = read_objects(path)
    _, first = next(objects, (0, {}))
    check_format(path, first.get("format"), FORMAT)

    def parse(model: Any, number: int, line: dict[str, Any]) -> Any:
        with checking(f"{path}, line {number}"):
            return model.model_validate(line)

    return parse(AnswersHeader, 1, first), (parse(ScoredAnswer, *numbered) for numbered in objects)


def rescore_answers(path: StrPath, *, workers: int = 1, ray: str | None = None) -> PuzzleEvaluation:
    """Score the moves in a file of answers again. The scores that the file states are not used.

    `path` is a file that `evaluate_puzzles` wrote. `workers` and `ray` are as in `evaluate_agent`.
    """
    header, lines = read_answers(Path(path))
    stored = list(lines)
    if not stored:
        raise InputError(f"{path} holds no answers")
    answers = [as_answer(one.moves, one.reply) for one in stored]
    scores = score_answers([one.puzzle for one in stored], answers, workers=workers, ray=ray)
    rescored = [one.model_copy(update={"score": score}) for one, score in zip(stored, scores, strict=True)]
    return PuzzleEvaluation(header, rescored)


def as_answer(moves: list[str], reply: str | None) -> Answer:
    """A text agent's moves are scored as a reply, so that playing none scores −1."""
    return moves if reply is None else ", ".join(moves)
