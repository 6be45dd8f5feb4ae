"""Starting the ranks of one run: as workers on this machine, or by joining those that `torchrun` started."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import TYPE_CHECKING

from ..signals import deferred_signals
from ..workers import open_processes

if TYPE_CHECKING:
    from .ranks import Ranks

_SECONDS_TO_REPORT = 10  # After a connection has broken, the workers have this long to report the cause.


class LostRankError(ChildProcessError):
    """Another process of the run has ended, or cannot be reached."""


@contextmanager
def local_ranks(size: int) -> Iterator[Callable[[], "Ranks"]]:
    """Start `size` − 1 workers, and yield a function that connects this process to them as rank 0.

    They find each other through a file in a private folder, and listen on the loopback interface alone.
    """
    if size == 1:
        yield _alone
        return
    with (
        TemporaryDirectory(prefix="solitaire-") as folder,
        open_processes(size - 1) as executor,
        ExitStack() as connections,
    ):
        workers = [executor.submit(_work_locally, Path(folder), rank, size) for rank in range(1, size)]

        def connect() -> "Ranks":
            from .ranks import Ranks

            _wait_until_started(Path(folder), workers)
            return connections.enter_context(closing(Ranks.on_loopback(Path(folder), 0, size)))

        try:
            yield connect
        except LostRankError:
            connections.close()
            _raise_cause(workers)
            raise


def _alone() -> "Ranks":
    from .ranks import Ranks

    return Ranks()


def _work_locally(folder: Path, rank: int, size: int) -> None:
    from .ranks import Ranks
    from .session import follow

    (folder / f"started-{rank}").touch()
    with closing(Ranks.on_loopback(folder, rank, size)) as ranks:
        follow(ranks, Event())


def _wait_until_started(folder: Path, workers: Sequence[Future[None]]) -> None:
    """Torch would wait for ever to connect to a worker that has died."""
    while len(list(folder.glob("started-*"))) < len(workers):
        for worker in workers:
            if worker.done():
                worker.result()
        time.sleep(0.02)


def _raise_cause(workers: Sequence[Future[None]]) -> None:
    """Raise the error of a worker that failed by itself or was killed, if there is one."""
    for worker in wait(workers, _SECONDS_TO_REPORT).done:
        if not isinstance(worker.exception(), LostRankError):
            worker.result()


def is_under_torchrun() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ and int(os.environ["WORLD_SIZE"]) > 1


def is_torchrun_worker() -> bool:
    return is_under_torchrun() and int(os.environ["RANK"]) > 0


@cache  # A script may train several times.
def join_torchrun() -> "Ranks":
    from .ranks import Ranks

    return Ranks.from_torchrun()


def work_under_torchrun() -> Path:
    """Train whatever rank 0 asks for, and return its folder. A signal here makes rank 0 save and stop."""
    from .session import follow

    ranks, wants_to_stop = join_torchrun(), Event()
    with deferred_signals(wants_to_stop.set):
        return follow(ranks, wants_to_stop)
