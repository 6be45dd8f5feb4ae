"""Running jobs in this process, on this machine's cores, or on a Ray cluster."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from typing import Any, NamedTuple

from solitaire_env.engine.checks import InputError, check_integer

from .extras import require_extra

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
"""Like the built-in `map`: the results of a function on each job, in order, as they come."""


class Pool(NamedTuple):
    map: Map
    workers: int

    def job_size(self, items: int, most: int) -> int:
        """The items to put in each job, so that every worker gets several jobs if there are enough items."""
        return most if self.workers == 1 else min(most, max(items // (_JOBS_AHEAD * self.workers), 1))


_JOBS_AHEAD = 4  # for each worker: enough to keep it busy, and few enough to keep memory flat
_KILLED = "a worker process was killed, perhaps for want of memory"


def open_pool(workers: int, ray: str | None) -> AbstractContextManager[Pool]:
    """A pool whose jobs end with the context. −1 `workers` means one for each core."""
    if workers != -1:
        workers = check_integer("workers", workers, 1, 4096)
    if ray is not None:
        require_extra("ray", "running on Ray")
        return _on_ray(ray)
    return nullcontext(Pool(map, 1)) if workers == 1 else _on_cores(workers)


def _in_order(
    submit: Callable[[Any], Any], wait: Callable[[Any], Any], jobs: Iterable[Any], workers: int
) -> Iterator[Any]:
    pending: deque[Any] = deque()
    for job in jobs:
        pending.append(submit(job))
        if len(pending) >= _JOBS_AHEAD * workers:
            yield wait(pending.popleft())
    while pending:
        yield wait(pending.popleft())


@contextmanager
def _on_cores(workers: int) -> Iterator[Pool]:
    # joblib's own pool rather than `Parallel`, which lets finished results pile up behind a slow reader.
    from joblib import effective_n_jobs
    from joblib.externals.loky import ProcessPoolExecutor
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    workers, finished = effective_n_jobs(workers), False
    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    pool = ProcessPoolExecutor(workers, initializer=_follow_parent, initargs=(os.getpid(),), env=one_thread)

    def map_jobs(work: Callable[[Any], Any], jobs: Iterable[Any]) -> Iterator[Any]:
        return _in_order(partial(pool.submit, work), lambda future: future.result(), jobs, workers)

    try:
        yield Pool(map_jobs, workers)
        finished = True
    except TerminatedWorkerError as error:
        raise ChildProcessError(_KILLED) from error
    finally:
        pool.shutdown(kill_workers=not finished)


def _follow_parent(parent: int) -> None:
    """Leave signals to the parent, and end with it: a stray worker could write to a run being resumed."""
    import psutil

    def watch() -> None:
        # `os.getppid` cannot tell, because on Windows it does not change when the parent ends.
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _on_ray(address: str) -> Iterator[Pool]:
    import ray

    connected_here, running = not ray.is_initialized(), list[Any]()
    if connected_here:
        try:
            ray.init(address=address, log_to_driver=False, logging_level="error")
        except (ValueError, ray.exceptions.RayError) as error:
            raise InputError(f"cannot join the Ray cluster at {address}: {error}") from None
    remote = ray.remote(max_retries=0)(lambda work, job: work(job))

    def submit(work: Any, job: Any) -> Any:
        running.append(remote.remote(work, job))
        return running[-1]

    def wait(task: Any) -> Any:
        result = ray.get(task)
        running.remove(task)
        return result

    cores = max(int(ray.cluster_resources().get("CPU", 0)), 1)
    try:
        yield Pool(lambda work, jobs: _in_order(partial(submit, ray.put(work)), wait, jobs, cores), cores)
    except ray.exceptions.RayTaskError as error:
        raise error.cause from error
    except (ray.exceptions.WorkerCrashedError, ray.exceptions.OutOfMemoryError) as error:
        raise ChildProcessError(_KILLED) from error
    finally:
        while running:  # a task that is just starting can miss its cancellation
            for task in reversed(running):
                ray.cancel(task)
            running = ray.wait(running, num_returns=len(running), timeout=1)[1]
        if connected_here:
            ray.shutdown()
