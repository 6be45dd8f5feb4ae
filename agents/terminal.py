"""Text for a terminal: users' words made safe, tables, and progress."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Column, Table
from rich.text import Text

_SECONDS_BETWEEN_LINES = 15


@contextmanager
def progress_bar(title: str, visible: bool) -> Iterator[Callable[[float, str], None]]:
    """A bar on stderr, or off a terminal a line now and then. Takes the fraction done and a status."""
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


def printable(text: str) -> str:
    """`text` with its control characters spelled out."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def format_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Names on the left, and the other columns aligned on the right."""
    table = Table(
        headings[0], *(Column(text, justify="right") for text in headings[1:]), box=None, pad_edge=False
    )
    for row in rows:
        table.add_row(*map(Text, row))
    lines = Console(width=sys.maxsize).render_lines(table, pad=False)
    return "\n".join("".join(segment.text for segment in line).rstrip() for line in lines)
