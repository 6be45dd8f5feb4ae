"""Ending a command in an orderly way when a signal asks it to stop."""

import signal
import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import NoReturn

from ..workers import handling_signals

# Closing the terminal sends SIGHUP, or SIGBREAK on Windows.
_NAMES = ("SIGTERM", "SIGHUP", "SIGBREAK")


def stop_signals() -> list[int]:
    """The signals besides Ctrl-C that ask this process to stop. One that `nohup` ignores is left out."""
    numbers = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]
    return [number for number in numbers if signal.getsignal(number) is not signal.SIG_IGN]


def exiting_on(numbers: Iterable[int]) -> AbstractContextManager[None]:
    """Raise `SystemExit` on these signals, so that files are finished and unlocked."""
    return handling_signals(numbers, _exit)


def _exit(number: int, _: object) -> NoReturn:
    sys.exit(128 + number)
