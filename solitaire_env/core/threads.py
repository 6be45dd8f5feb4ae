"""Running a kernel's loop on several threads. Some of Numba's own thread pools are not safe after a fork."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from itertools import pairwise


def split_range(size: int, parts: int) -> list[tuple[int, int]]:
    """The start and end of each of `parts` ranges of nearly equal length that cover `size` rows."""
    return list(pairwise(size * part // parts for part in range(parts + 1)))


def in_threads(work: Callable[[int, int], None], size: int, threads: int) -> None:
    """Call `work(start, end)` on ranges that cover `size` rows, in this thread and `threads` − 1 others."""
    mine, *others = split_range(size, threads)
    pool = _pool(os.getpid(), threads - 1)
    pending = [pool.submit(work, *share) for share in others]
    try:
        work(*mine)
    finally:
        wait(pending)  # After an interrupt, no thread may still write when the caller continues.
    for future in pending:
        future.result()


@cache
def _pool(process: int, size: int) -> ThreadPoolExecutor:
    """A pool for each `process`, because a forked child inherits pools but not their threads."""
    return ThreadPoolExecutor(size, thread_name_prefix=f"solitaire-{process}")
