"""Progress on stderr: a bar on a terminal, and elsewhere a line now and then."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from ._text import printable

_SECONDS_BETWEEN_LINES = 15


@contextmanager
def progress_bar(title: str, visible: bool) -> Iterator[Callable[[float, str], None]]:
    """Gives a function that takes the fraction done and a few words on how it is going."""
    console, title = Console(stderr=True), printable(title)
    live = visible and (console.is_terminal or console.is_jupyter)
    columns = [BarColumn(bar_width=14), TaskProgressColumn(), TimeRemainingColumn()]
    bar = Progress(
        *columns, TextColumn("{task.description}", markup=False), console=console, disable=not live
    )
    task, printed = bar.add_task(title, total=1), time.monotonic()

    def show(fraction: float, status: str) -> None:
        nonlocal printed
        bar.update(task, completed=fraction, description=status)
        if visible and not live and (fraction == 1 or time.monotonic() - printed >= _SECONDS_BETWEEN_LINES):
            console.out(f"{title}: {fraction:4.0%} {status}", highlight=False)
            printed = time.monotonic()

    if live:
        with bar:
            yield show
    else:
        yield show
