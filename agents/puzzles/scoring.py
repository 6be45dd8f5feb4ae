"""Scoring many answers, on workers."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import itemgetter
from typing import TypeAlias

from solitaire_env import Move
from solitaire_env.engine.checks import InputError

from ..terminal import progress_bar
from ..workers import open_pool
from .puzzle import Puzzle

Answer: TypeAlias = str | Iterable[Move | str] | None
"""A language model's reply, or a list of moves."""


def score_answers(
    puzzles: Sequence[Puzzle],
    answers: Sequence[Answer],
    *,
    workers: int = 1,
    ray: str | None = None,
    progress: bool = False,
) -> list[float]:
    """Score one answer to each puzzle. Answers that reach the same position are measured only once.

    `workers`, `ray` and `progress` are as in `evaluate_agent`.

    Args:
        puzzles: The puzzles. One that has several answers is listed several times in a row.
        answers: For each puzzle, a reply as for `Puzzle.score_reply`, or moves as for `Puzzle.score`.
    """
    if isinstance(answers, str | dict):
        raise InputError(f"answers is a list with one answer for each puzzle, not a {type(answers).__name__}")
    if len(puzzles) != len(answers):
        raise InputError(f"there are {len(answers):,} answers to {len(puzzles):,} puzzles")
    by_puzzle = groupby(zip(puzzles, answers, strict=True), itemgetter(0))
    jobs = (list(pairs) for _, pairs in by_puzzle)
    scores: list[float] = []
    with open_pool(workers, ray) as pool, progress_bar("scoring", progress) as show:
        for job_scores in pool.map(_score_pairs, jobs):
            scores += job_scores
            show(len(scores) / len(answers), f"{len(scores):,} answers")
    return scores


def _score_pairs(pairs: list[tuple[Puzzle, Answer]]) -> list[float]:
    return [_score(puzzle, answer) for puzzle, answer in pairs]


def _score(puzzle: Puzzle, answer: Answer) -> float:
    if isinstance(answer, str | None):
        return puzzle.score_reply(answer)
    return puzzle.score(answer)
