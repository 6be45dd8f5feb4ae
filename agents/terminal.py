"""Terminal output: progress bars, tables, and escaping of user-supplied text."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Column, Table
from rich.text import Text

COMMAND: ContextVar[list[str] | None] = ContextVar("COMMAND", default=None)
"""The words of the `solitaire` command that is running. None in a user's program, which may take secrets."""
_SECONDS_BETWEEN_LINES = 15


@contextmanager
def progress_bar(title: str, visible: bool) -> Iterator[Callable[[float, str], None]]:
    """Show progress on stderr: a bar in a terminal or a notebook, and otherwise an occasional line.

    Yields:
        A function that takes the fraction of the work that is done, and a status text.
    """
    console = Console(stderr=True)
    title = printable(title)
    live = visible and (console.is_terminal or console.is_jupyter)
    columns = [BarColumn(bar_width=14), TaskProgressColumn(), TimeRemainingColumn()]
    bar = Progress(
        *columns, TextColumn("{task.description}", markup=False), console=console, disable=not live
    )
    task = bar.add_task(title, total=1)
    last_printed = time.monotonic()

    def show(fraction: float, status: str) -> None:
        nonlocal last_printed
        bar.update(task, completed=fraction, description=status)
        is_due = fraction == 1 or time.monotonic() - last_printed >= _SECONDS_BETWEEN_LINES
        if visible and not live and is_due:
            console.out(f"{title}: {fraction:4.0%} {status}", highlight=False)
            last_printed = time.monotonic()

    with bar if live else nullcontext():
        yield show


def printable(text: str) -> str:
    """Return `text` with its control characters and other unprintable characters escaped."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def format_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Format a plain-text table. The first column is left-aligned, and the others are right-aligned."""
    table = Table(
        headings[0], *(Column(text, justify="right") for text in headings[1:]), box=None, pad_edge=False
    )
    for row in rows:
        table.add_row(*map(Text, row))
    lines = Console(width=sys.maxsize).render_lines(table, pad=False)
    return "\n".join("".join(segment.text for segment in line).rstrip() for line in lines)
