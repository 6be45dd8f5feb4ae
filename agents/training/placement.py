"""Where runs train: in this process with any help that it has, or each in a worker of its own.

Torch is imported only after the workers have been started, so that they all import it at the same time.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path
from typing import TYPE_CHECKING

from solitaire_env.engine.checks import InputError

from ..storage.logs import Point
from ..workers import Pool, count_workers, open_pool
from . import launch
from .recipe import Recipe
from .run import Callback, Run, is_false

if TYPE_CHECKING:
    from .ranks import Ranks


class Placement(ABC):
    @abstractmethod
    def try_out(self, *, replaces_a_run: bool) -> None:
        """Raise any error that would prevent the first run from starting."""

    @abstractmethod
    def train(self, runs: Sequence[Run], root: Path) -> None:
        """Train the runs in the folder `root` until they end or are told to stop."""


@contextmanager
def open_placement(
    recipes: Sequence[Recipe], workers: int, ray: str | None, progress: bool, callback: Callback | None
) -> Iterator[Placement]:
    first = recipes[0]
    workers = count_workers(workers)
    is_value = first.config.algorithm == "value"
    if launch.is_under_torchrun():
        if workers > 1 or ray is not None or is_value:
            raise InputError("under torchrun, only PPO trains, and with neither `workers` nor `ray`")
        yield InThisProcess(first, launch.join_torchrun, Pool(), progress, callback)
    elif is_value and len(recipes) == 1:
        with open_pool(workers, ray) as pool, launch.local_ranks(1) as connect:
            yield InThisProcess(first, connect, pool, progress, callback)
    elif ray is not None:
        if callback is not None:
            raise InputError("a callback is called in this process, so it cannot be used with `ray`")
        with open_pool(workers, ray, needs_gpu=first.config.device.startswith("cuda")) as pool:
            yield OnWorkers(first, pool, None)
    elif workers > 1 and len(recipes) > 1:
        with open_pool(min(workers, len(recipes)), None) as pool:
            yield OnWorkers(first, pool, callback)
    else:
        with launch.local_ranks(workers) as connect:
            yield InThisProcess(first, connect, Pool(), progress, callback)


class InThisProcess(Placement):
    """One run after another. This process is rank 0 of the ranks that `connect` returns.

    A value's self-play runs on `pool`.
    """

    def __init__(
        self,
        first: Recipe,
        connect: Callable[[], "Ranks"],
        pool: Pool,
        progress: bool,
        callback: Callback | None,
    ) -> None:
        self._first = first
        self._connect = cache(connect)
        self._pool = pool
        self._progress = progress
        self._callback = callback

    def try_out(self, *, replaces_a_run: bool) -> None:
        from .loop import try_out

        try_out(self._first, replaces_a_run, self._connect())

    def train(self, runs: Sequence[Run], root: Path) -> None:
        from .loop import train_run

        ranks = self._connect()
        for run in runs:
            train_run(run, self._callback, ranks, self._pool, self._progress)
        ranks.broadcast(root)  # This ends the other ranks.


class OnWorkers(Placement):
    """Each run in one process of `pool`. The runs send their points to the callback in this process."""

    def __init__(self, first: Recipe, pool: Pool, callback: Callback | None) -> None:
        self._first = first
        self._pool = pool
        self._callback = callback

    def try_out(self, *, replaces_a_run: bool) -> None:
        list(self._pool.map(partial(_try_out_alone, replaces_a_run=replaces_a_run), [self._first]))

    def train(self, runs: Sequence[Run], root: Path) -> None:
        if self._callback is None:
            list(self._pool.map(_train_alone, [(index, run, None) for index, run in enumerate(runs)]))
            return
        ours, theirs = zip(*(Pipe() for _ in runs), strict=True)
        jobs = list(zip(range(len(runs)), runs, theirs, strict=True))
        # Another thread waits for the runs, so that the callback is called in the caller's thread.
        waiter = ThreadPoolExecutor(1)
        training = waiter.submit(list, self._pool.map(_train_alone, jobs))
        waiter.shutdown(wait=False)
        error = None
        while not training.done():
            for connection in wait(ours, timeout=0.1):
                assert isinstance(connection, Connection)
                point = connection.recv()
                try:
                    connection.send(error is None and not is_false(self._callback(point)))
                except Exception as raised:
                    error = raised
                    runs[0].stop.touch()
                    connection.send(False)
        if error:
            raise error
        training.result()


def _try_out_alone(recipe: Recipe, replaces_a_run: bool) -> None:
    from .loop import try_out
    from .ranks import Ranks

    try_out(recipe, replaces_a_run, Ranks())


def _train_alone(job: tuple[int, Run, Connection | None]) -> None:
    """Train the run with this index. If it has a connection, ask after each point whether to go on."""
    from .devices import share_of_gpus
    from .loop import train_run
    from .ranks import Ranks

    index, run, connection = job

    def ask(point: Point) -> object:
        assert connection
        connection.send(point)
        return connection.recv()

    config = run.recipe.config
    config = config.model_copy(update={"device": share_of_gpus(config.device, index)})
    run = run._replace(recipe=run.recipe._replace(config=config))
    train_run(run, ask if connection else None, Ranks(), Pool(), show_progress=False)
