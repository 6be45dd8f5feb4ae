"""Running a kernel's loop on several threads. Some of Numba's own thread pools are not safe after a fork."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from itertools import pairwise
from typing import Any

MAX_THREADS = 4096


def in_threads(work: Callable[[slice], Any], size: int, threads: int) -> list[Any]:
    """Split `size` rows evenly among `threads`, which include this one. Return `work` of each share."""
    threads = max(min(threads, size), 1)
    bounds = [size * part // threads for part in range(threads + 1)]
    mine, *others = [slice(start, end) for start, end in pairwise(bounds)]
    pending = [_pool(os.getpid(), threads - 1).submit(work, share) for share in others]
    try:
        first = work(mine)
    finally:
        wait(pending)  # After an interrupt, no thread may still write when the caller continues.
    return [first, *(future.result() for future in pending)]


@cache
def _pool(process: int, size: int) -> ThreadPoolExecutor:
    """A pool for each `process`, because a forked child inherits pools but not their threads."""
    return ThreadPoolExecutor(size, thread_name_prefix=f"solitaire-{process}")
