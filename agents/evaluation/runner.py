"""Distributing deals over workers and writing their games to a file, for agents and for the solver."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from solitaire_env.engine.checks import InputError

from ..storage.files import StrPath, locked_resumable
from ..storage.results import Header
from ..storage.writer import Finished, ResultWriter
from ..terminal import progress_bar
from ..workers import open_pool
from .deals import Deals
from .games import Play
from .jobs import Job, journal_beside, play_job, take_finished_games
from .resuming import resume
from .summary import Evaluation


class RunOptions(NamedTuple):
    """Where the games are played and stored. `evaluate_agent` documents each field."""

    workers: int
    ray: str | None
    progress: bool
    out: StrPath | None = None
    resume: bool = False
    overwrite: bool = False
    check_agent: bool = True


def run_games(header: Header, deals: Deals, play: Play, size: int, run: RunOptions) -> Evaluation:
    """Play `deals` in batches of `size`. If that fails, the result file keeps every game that finished."""
    start = time.monotonic()
    out = _check_out(run)
    unopened_pool = open_pool(run.workers, run.ray)
    has_workers = run.workers != 1 or run.ray is not None
    evaluation = Evaluation(header, deals)
    stored = None
    writer = None
    journal = None
    with ExitStack() as stack:
        if out:
            stack.enter_context(locked_resumable(out))
            if out.exists() and not (run.resume or run.overwrite):
                raise FileExistsError(f"{out} exists; use --resume, --overwrite or another --out")
            if run.resume and out.exists() and out.stat().st_size:
                evaluation, stored = resume(out, header, deals, play, run.check_agent)
            writer = ResultWriter(out, evaluation._header, stored)
            if has_workers:
                journal = stack.enter_context(journal_beside(out))
        # The evaluation counts games in order, so a game waits here until all earlier games have finished.
        uncounted = dict(stored.after_gap) if stored else {}
        games: Finished = {}
        try:
            with unopened_pool as pool, progress_bar(evaluation.name, run.progress) as show:
                size = pool.job_size(len(deals) - evaluation.deals - len(uncounted), size)
                jobs = _jobs(deals, evaluation.deals, set(uncounted), size)
                for games in pool.map(partial(play_job, play, journal), jobs):
                    if writer:
                        writer.add(games)
                    if journal:
                        journal.file_for(min(games)).unlink(missing_ok=True)
                    uncounted |= games
                    while evaluation.deals in uncounted:
                        evaluation._add(uncounted.pop(evaluation.deals))
                    status = f"{evaluation.deals:,} deals, {evaluation.win_rate:.1%} won"
                    show(evaluation.deals / len(deals), status)
        except BaseException as error:
            games |= take_finished_games(error)
            if writer:
                with suppress(OSError):  # A write error must not hide the original error.
                    if journal:
                        games |= journal.games()
                    writer.abort(games)
            raise
        if writer:
            writer.finish()
    evaluation._path = out.absolute() if out else None
    evaluation.seconds = time.monotonic() - start
    return evaluation


def _jobs(deals: Deals, first: int, stored: set[int], size: int) -> Iterator[Job]:
    """Split the deals from index `first` on into jobs, skipping the indices in `stored`."""
    missing = ((index, deal) for index, deal in islice(enumerate(deals), first, None) if index not in stored)
    while job := list(islice(missing, size)):
        yield job


def _check_out(run: RunOptions) -> Path | None:
    out = None if run.out is None else Path(run.out)
    if run.resume and (out is None or run.overwrite):
        raise InputError("to resume, give the result file as --out, and not --overwrite")
    if out and out.exists() and not out.is_file():
        raise InputError(f"{out} is not a regular file")
    return out
