"""`evaluate_puzzles`: scoring an agent on puzzles."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from solitaire_env import Rules
from solitaire_env.engine.checks import InputError, check_integer

from ..evaluation.conditions import prepare_agent
from ..evaluation.runner import RunOptions, run_task
from ..storage.files import StrPath, locked_output, locked_resumable
from .answer_files import write_answers
from .answers import PuzzleEvaluation, add_scores, check_sample
from .puzzle import Puzzle
from .puzzle_files import load_puzzles
from .sets import make_puzzles
from .task import PuzzleTask

_DEFAULT_COUNT = 500


def evaluate_puzzles(
    rules: str | Rules,
    agent: Any,
    *,
    count: int | None = None,
    split: str | None = None,
    level: int | None = None,
    puzzles: Sequence[Puzzle] | StrPath | None = None,
    seed: int = 0,
    workers: int = 1,
    ray: str | None = None,
    out: StrPath | None = None,
    resume: bool = False,
    check_agent: bool = True,
    overwrite: bool = False,
    progress: bool = False,
    **agent_options: Any,
) -> PuzzleEvaluation:
    """Score an agent on puzzles. Its answer is its moves up to the first deal move, or a text agent's reply.

    The arguments that are not described here, and the errors, are those of `evaluate_agent`.

    Args:
        agent: Any agent that `evaluate_agent` takes. A text agent needs `wrap=TextInterface`.
        count: The number of puzzles. The default is 500, or all of `puzzles`.
        split: `"test"` (the default), `"validation"`, `"train"`, or `"test-v1"` as in `make_puzzles`.
        level: 1, 2 or 3 to play only the puzzles of that level.
        puzzles: Puzzles, or a file of them, to play instead of those of a split. No two may be the same.
        out: A file to write each answer to as it arrives, and the scores at the end.
        check_agent: When resuming, check that the agent repeats its first answers. A text agent is never
            asked again, so its name and details must identify it.
        **agent_options: `name`, `details`, `nodes`, `value`, `batched`, `wrap`, `env_options`, `batch_size`,
            `max_episode_steps`, `trust` and `check_model`, as in `evaluate_agent`.
    """
    conditions = prepare_agent(rules, agent, **agent_options)
    rules, options = conditions.env.rules, conditions.env.options
    if options.perfect_information or options.allow_repeats:
        raise InputError("puzzles are played without perfect_information and without allow_repeats")
    seed = check_integer("seed", seed, 0)
    if out:
        source = puzzles if isinstance(puzzles, str | os.PathLike) else None
        with locked_output(Path(out), overwrite, source=source, resume=resume):
            pass  # A refusal comes before the puzzles are made, which can take minutes.
    if puzzles is None:
        count = _DEFAULT_COUNT if count is None else count
        chosen = make_puzzles(
            rules, count, split=split or "test", level=level, workers=workers, ray=ray, progress=progress
        )
    elif split is None and level is None:
        chosen = _first_puzzles(puzzles, count)
    else:
        raise InputError("give either puzzles, or a split and a level")
    check_sample(chosen, rules)

    task = PuzzleTask(conditions, seed, chosen, check_agent)
    if not agent_options.get("batched", True):
        task.batch_size = 1  # Otherwise each answer would wait in memory for the rest of its batch.
    run_task(task, RunOptions(workers, ray, progress, out, resume, overwrite))
    records = [task.records[index] for index in range(len(chosen))]
    with locked_resumable(Path(out)) if out else nullcontext():
        add_scores(records, workers, ray, progress)
        if out:
            write_answers(Path(out), task.settings, records)
    return PuzzleEvaluation(task.settings, records)


def _first_puzzles(given: Sequence[Puzzle] | StrPath, count: int | None) -> list[Puzzle]:
    puzzles = load_puzzles(given) if isinstance(given, str | os.PathLike) else given
    is_list_of_puzzles = isinstance(puzzles, Sequence) and all(isinstance(one, Puzzle) for one in puzzles)
    if not is_list_of_puzzles or not puzzles:
        raise InputError("puzzles is a file or a list of one or more Puzzle objects; count takes a number")
    if count is None:
        return list(puzzles)
    return list(puzzles[: check_integer("count", count, 1, len(puzzles))])
