"""The signals that end a process, and finishing a piece of work before they do."""

import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NoReturn

# Closing the terminal sends SIGHUP, or SIGBREAK on Windows. Schedulers announce the end of a job with
# SIGTERM, SIGUSR1, SIGUSR2 or SIGXCPU.
_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGXCPU", "SIGALRM")
STOP_SIGNALS: tuple[int, ...] = tuple(getattr(signal, name) for name in _NAMES if hasattr(signal, name))


@contextmanager
def deferred_signals(ask_to_stop: Callable[[], object]) -> Iterator[None]:
    """Defer the signals that would end the process until the block ends, and call `ask_to_stop` for each.

    A second Ctrl-C is not deferred.
    """
    noted: list[int] = []

    def note(number: int, _: object) -> None:
        if number == signal.SIGINT and number in noted:
            raise KeyboardInterrupt
        noted.append(number)
        ask_to_stop()

    is_main_thread = threading.current_thread() is threading.main_thread()
    numbers = filter(_ends_the_work, STOP_SIGNALS) if is_main_thread else ()
    with handling_signals(numbers, note):
        yield
    if noted:
        signal.raise_signal(noted[0])
        raise KeyboardInterrupt  # The earlier handler did not raise, but the work is unfinished.


def _ends_the_work(number: int) -> bool:
    """A program may ignore the other signals, as under `nohup`, or handle them for a purpose of its own."""
    return number in (signal.SIGINT, signal.SIGTERM) or signal.getsignal(number) in (signal.SIG_DFL, _exit)


def stop_signals() -> list[int]:
    """The signals besides Ctrl-C that would end this process."""
    return [number for number in STOP_SIGNALS if number != signal.SIGINT and _ends_the_work(number)]


def exiting_on(numbers: Iterable[int]) -> AbstractContextManager[None]:
    """Raise `SystemExit` on these signals, so that files are finished and unlocked."""
    return handling_signals(numbers, _exit)


def _exit(number: int, _: object) -> NoReturn:
    sys.exit(128 + number)


@contextmanager
def handling_signals(numbers: Iterable[int], handler: Any) -> Iterator[None]:
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, old in before.items():
            signal.signal(number, signal.SIG_DFL if old is None else old)


@contextmanager
def blocked_signals() -> Iterator[None]:
    """Hold back the stop signals until the block ends. A process that starts in it never gets them."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
