"""Running jobs in this process, on this machine's cores, or on a Ray cluster."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from solitaire_env.engine.checks import InputError, check_integer, require_extra

from .signals import STOP_SIGNALS, blocked_signals

Work: TypeAlias = Callable[[Any], Any]
"""A function that takes a job and returns its result."""
Map: TypeAlias = Callable[[Work, Iterable[Any]], Iterator[Any]]

_JOBS_AHEAD = 4  # This many queued jobs for each worker keep it busy, and bound the memory.
_KILLED = "a worker process was killed, perhaps because the machine ran out of memory"


class Pool(NamedTuple):
    """Where jobs run. The defaults run them in this process."""

    map: Map = map
    """Like the built-in `map`. It submits jobs as the results are read, and returns those in order."""
    workers: int = 1
    start: Map = map
    """Like `map`, but it submits all jobs at once, so that they run while the caller does other work."""

    def job_size(self, items: int, most: int) -> int:
        """The items to put in each job, so that every worker gets several jobs if there are enough items."""
        return most if self.workers == 1 else min(most, max(items // (_JOBS_AHEAD * self.workers), 1))


def count_workers(workers: int) -> int:
    """Check a number of processes. −1 means one for each core."""
    if workers != -1:
        return check_integer("workers", workers, 1, 4096)
    import joblib

    return int(joblib.cpu_count())


def open_pool(workers: int, ray: str | None, *, needs_gpu: bool = False) -> AbstractContextManager[Pool]:
    """A pool whose jobs end with the context. On Ray, a job that `needs_gpu` gets a GPU of its own."""
    workers = count_workers(workers)
    if ray is not None:
        require_extra("ray", "running on Ray")
        return _on_ray(ray, needs_gpu)
    return nullcontext(Pool()) if workers == 1 else _on_cores(workers)


def _pool_of(submitter: Callable[[Work], Work], wait: Callable[[Any], Any], workers: int) -> Pool:
    """A pool in which `submitter(work)(job)` submits a task, and `wait(task)` returns its result."""

    def map_jobs(work: Work, jobs: Iterable[Any]) -> Iterator[Any]:
        pending: deque[Any] = deque()
        for task in map(submitter(work), jobs):
            pending.append(task)
            if len(pending) >= _JOBS_AHEAD * workers:
                yield wait(pending.popleft())
        while pending:
            yield wait(pending.popleft())

    def start_jobs(work: Work, jobs: Iterable[Any]) -> Iterator[Any]:
        tasks = list(map(submitter(work), jobs))
        return map(wait, tasks)

    return Pool(map_jobs, workers, start_jobs)


@contextmanager
def _on_cores(workers: int) -> Iterator[Pool]:
    with open_processes(workers) as executor:
        submit: Callable[..., Any] = executor.submit
        yield _pool_of(lambda work: partial(submit, work), lambda future: future.result(), workers)


@contextmanager
def open_processes(count: int) -> Iterator[Executor]:
    """Processes that take any function, also one of a notebook. They are killed if the block raises."""
    # joblib's `Parallel` would accumulate finished results if the caller reads them slowly.
    from joblib.externals.loky import ProcessPoolExecutor
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    with blocked_signals():  # This starts loky's resource tracker, which a closed terminal must not kill.
        executor = ProcessPoolExecutor(
            count, initializer=_follow_parent, initargs=(os.getpid(),), env=one_thread
        )
    finished = False
    try:
        yield executor
        finished = True
    except TerminatedWorkerError as error:
        raise ChildProcessError(_KILLED) from error
    finally:
        executor.shutdown(kill_workers=not finished)


def _follow_parent(parent: int) -> None:
    """Make this worker ignore signals, which its parent handles, and exit when the parent does.

    A worker that outlived its parent could write to a run that is being resumed.
    """
    import psutil

    def watch() -> None:
        # `os.getppid` cannot tell, because on Windows it does not change when the parent ends.
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _on_ray(address: str, needs_gpu: bool) -> Iterator[Pool]:
    import ray

    connected_here = not ray.is_initialized()
    if connected_here:
        try:
            ray.init(address=address, log_to_driver=False, logging_level="error")
        except (ValueError, ray.exceptions.RayError) as error:
            raise InputError(f"cannot join the Ray cluster at {address}: {error}") from None
    remote = ray.remote(max_retries=0, num_gpus=int(needs_gpu))(lambda work, job: work(job))
    running: list[Any] = []

    def submit(work: Any, job: Any) -> Any:
        running.append(remote.remote(work, job))
        return running[-1]

    def wait(task: Any) -> Any:
        result = ray.get(task)
        running.remove(task)
        return result

    cores = max(int(ray.cluster_resources().get("CPU", 0)), 1)
    try:
        if needs_gpu and not ray.cluster_resources().get("GPU"):
            raise InputError(f"the Ray cluster at {address} has no GPU")
        yield _pool_of(lambda work: partial(submit, ray.put(work)), wait, cores)
    except ray.exceptions.RayTaskError as error:
        raise error.cause from error
    except (ray.exceptions.WorkerCrashedError, ray.exceptions.OutOfMemoryError) as error:
        raise ChildProcessError(_KILLED) from error
    finally:
        while running:  # A task that is just starting can miss its cancellation.
            for task in reversed(running):
                ray.cancel(task)
            running = ray.wait(running, num_returns=len(running), timeout=1)[1]
        if connected_here:
            ray.shutdown()
