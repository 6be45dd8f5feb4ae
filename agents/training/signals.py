"""Stopping every run of a command at the end of its iteration, wherever it trains."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def deferred_signals(stop: Path) -> Iterator[Path]:
    """Defer Ctrl-C and SIGTERM until the block ends. When one arrives, create the file `stop`.

    Unlike a signal, a file is also seen by workers on other machines. A second Ctrl-C is not deferred.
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
        raise KeyboardInterrupt  # The earlier handler did not raise, but the runs are unfinished.
