"""Stopping every run of a command at the end of its round, wherever it trains."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def deferred_signals(stop: Path) -> Iterator[Path]:
    """Hold back Ctrl-C and SIGTERM until the block ends, and meanwhile make the file `stop`.

    A file reaches workers on other machines too. A second Ctrl-C is not held back.
    """
    noted: list[int] = []

    def note(number: int, _: object) -> None:
        if number == signal.SIGINT and number in noted:
            raise KeyboardInterrupt
        noted.append(number)
        stop.touch()

    stop.unlink(missing_ok=True)
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        stop.unlink(missing_ok=True)
    if noted:
        signal.raise_signal(noted[0])
        raise KeyboardInterrupt  # the handler let it pass, but the runs are unfinished
