"""Running jobs in this process, on this machine's cores, or on a Ray cluster."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from solitaire_env.engine._checks import check_integer

from ._environment import require_extra

Job = TypeVar("Job")
Result = TypeVar("Result")

_JOBS_AHEAD = 4  # for each worker: enough to keep it busy, and few enough to keep memory flat


def spread(
    work: Callable[[Job], Result], jobs: Iterable[Job], workers: int, ray: str | None
) -> Iterator[Result]:
    """The results of `work` on each job, in order, as they come. −1 `workers` means one for each core."""
    if workers != -1:
        check_integer("workers", workers, 1, 4096)
    if ray is not None:
        require_extra("ray", "running on Ray")
        return _on_ray(work, jobs, ray)
    return map(work, jobs) if workers == 1 else _on_cores(work, jobs, workers)


def _in_order(
    submit: Callable[[Job], Any], wait: Callable[[Any], Result], jobs: Iterable[Job], workers: int
) -> Iterator[Result]:
    pending: deque[Any] = deque()
    for job in jobs:
        pending.append(submit(job))
        if len(pending) >= _JOBS_AHEAD * workers:
            yield wait(pending.popleft())
    while pending:
        yield wait(pending.popleft())


def _on_cores(work: Callable[[Job], Result], jobs: Iterable[Job], workers: int) -> Iterator[Result]:
    # joblib's own pool rather than `Parallel`, which lets finished results pile up behind a slow reader.
    from joblib import effective_n_jobs
    from joblib.externals.loky import ProcessPoolExecutor

    workers = effective_n_jobs(workers)
    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    pool = ProcessPoolExecutor(workers, initializer=_end_with_parent, initargs=(os.getpid(),), env=one_thread)
    try:
        yield from _in_order(
            lambda job: pool.submit(work, job), lambda future: future.result(), jobs, workers
        )
    finally:
        pool.shutdown(kill_workers=True)


def _end_with_parent(parent: int) -> None:
    """A worker that outlived a killed run could go on writing to a folder that is being resumed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def _on_ray(work: Callable[[Job], Result], jobs: Iterable[Job], address: str) -> Iterator[Result]:
    import ray

    connected_here = not ray.is_initialized()
    if connected_here:
        ray.init(address=address, log_to_driver=False, logging_level="error")
    try:
        remote, shared = ray.remote(lambda work, job: work(job)), ray.put(work)
        cores = max(int(ray.cluster_resources().get("CPU", 0)), 1)
        yield from _in_order(lambda job: remote.remote(shared, job), ray.get, jobs, cores)
    except ray.exceptions.RayTaskError as error:
        raise error.cause from error
    finally:
        if connected_here:
            ray.shutdown()
