"""The file that stores an agent's answers to puzzles."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import pydantic

from ..storage.files import check_format, checking
from ..storage.lines import Line, read_objects, write_lines
from .puzzle import HIGHEST_SCORE, LOWEST_SCORE, Puzzle
from .scoring import Answer

FORMAT = "solitaire-answers/1"

Model = TypeVar("Model", bound=pydantic.BaseModel)


class AnswersHeader(pydantic.BaseModel):
    """The first line of a file of answers."""

    format: str = FORMAT
    agent: str
    details: dict[str, Any]
    env_options: dict[str, Any]
    puzzles: int
    """The number of puzzles that were requested."""


class AnswerRecord(pydantic.BaseModel):
    """One line of a file of answers. It includes the puzzle, so the file is enough to score it again."""

    score: float | None = pydantic.Field(default=None, ge=LOWEST_SCORE, le=HIGHEST_SCORE)
    """An answer is stored before it is scored, so this is None until the evaluation has finished."""
    moves: list[str]
    """The legal moves that the agent played."""
    reply: str | None = None
    """The end of a text agent's reply."""
    is_cut_off: bool = False
    puzzle: Puzzle

    @property
    def answer(self) -> Answer:
        """A text agent's moves are scored as a reply, so that playing none scores −1."""
        return self.moves if self.reply is None else ", ".join(self.moves)

    def to_line(self) -> Line:
        return self.model_dump(mode="json", by_alias=True)


def read_answers(path: Path) -> tuple[AnswersHeader, Iterator[AnswerRecord]]:
    """Return a file's header, and an iterator that reads and checks its answers lazily."""
    objects = read_objects(path)
    number, first = next(objects, (1, {}))
    check_format(path, first.get("format"), FORMAT)
    header = _parse(AnswersHeader, path, number, first)
    return header, (_parse(AnswerRecord, path, number, line) for number, line in objects)


def _parse(model: type[Model], path: Path, number: int, line: Line) -> Model:
    with checking(f"{path}, line {number}"):
        return model.model_validate(line)


def write_answers(path: Path, header: AnswersHeader, records: Iterable[AnswerRecord]) -> None:
    write_lines(path, [header.model_dump(), *(record.to_line() for record in records)])
