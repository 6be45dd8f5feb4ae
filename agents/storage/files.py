"""File operations that all formats share: decoding text, reporting errors, locking and atomic writes."""

import gzip
import hashlib
import io
import json
import os
import platform
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, BinaryIO

import pydantic
from filelock import FileLock, Timeout

from solitaire_env import __version__
from solitaire_env.engine.checks import InputError

StrPath = str | os.PathLike[str]

MAX_TOML_BYTES = 2**20
MAX_JSON_BYTES = 2**28
LOCK = ".lock"


def check_size(path: Path, limit: int) -> None:
    """Raise if the file is larger than `limit` bytes."""
    if path.stat().st_size > limit:
        raise InputError(f"{path} is larger than the limit of {limit // 2**20:,} MiB for such a file")


def digest_of(chunks: Iterable[bytes]) -> str:
    """A short SHA-256 digest, which identifies some data in stored files and in messages."""
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()[:16]


def open_text(file: io.BufferedReader | gzip.GzipFile) -> io.TextIOWrapper:
    """Decode a file as UTF-8, UTF-16 or UTF-32, as its first bytes show. A byte-order mark is removed."""
    return io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), errors="replace")


@contextmanager
def checking(place: str) -> Iterator[None]:
    """Turn a validation error into a one-line `InputError` that begins with `place`, such as a file name."""
    try:
        yield
    except pydantic.ValidationError as error:
        first_error = error.errors()[0]
        message = first_error["msg"].removeprefix("Value error, ")
        if first_error["loc"]:
            key = ".".join(map(str, first_error["loc"]))
            message = f"{key}: {message}"
        raise InputError(f"{place}: {message}") from None
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def read_toml(path: Path) -> dict[str, Any]:
    check_size(path, MAX_TOML_BYTES)
    with path.open("rb") as file:
        text = open_text(file).read(MAX_TOML_BYTES)
    if not text.strip():
        raise InputError(f"{path} is empty")
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def read_json(path: Path) -> dict[str, Any]:
    check_size(path, MAX_JSON_BYTES)
    try:
        return dict(json.loads(path.read_bytes()))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error}") from None


def check_format(path: Path, found: object, expected: str) -> None:
    """Raise unless `found`, the value of the file's `format` key, is `expected`. Both are `name/version`."""
    name, _, expected_version = expected.partition("/")
    if not str(found).startswith(f"{name}/"):
        raise InputError(f"{path} is not a {name} file")
    if found != expected:
        found_version = str(found).partition("/")[2]
        is_newer = found_version.isdecimal() and float(found_version) > int(expected_version)
        advice = "upgrade solitaire-env" if is_newer else "no release wrote that version"
        raise InputError(f"{path} has format {found}, and this release reads {expected}; {advice}")


@contextmanager
def naming_in_errors(path: StrPath) -> Iterator[None]:
    """Add `path` to an `OSError` that names no file, or only the temporary file of `replacing`."""
    try:
        yield
    except OSError as error:
        names_no_file = error.filename is None or str(error.filename).endswith(".partial")
        if error.errno and names_no_file:
            error.filename = str(path)
        raise


def real_path(path: Path) -> Path:
    """The path with its symbolic links followed. Unlike `Path.resolve`, this never raises."""
    return Path(os.path.realpath(path))


def beside(path: Path, suffix: str) -> Path:
    """A hidden file that belongs to `path`, in the same folder."""
    real = real_path(path)
    return real.with_name(f".{real.name}{suffix}")


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold an exclusive write lock on a file or an existing folder.

    If the process is killed, the operating system releases the lock.
    """
    lock = real_path(path) / LOCK if path.is_dir() else beside(path, LOCK)
    try:
        held = FileLock(lock).acquire(timeout=0)
    except Timeout:
        raise InputError(f"another command is writing to {path}") from None
    with held:
        try:
            yield
        finally:
            with suppress(OSError):  # Windows cannot remove a file that is open.
                lock.unlink()


@contextmanager
def locked_resumable(path: Path) -> Iterator[None]:
    """Lock an output that `resume=True` can finish. An interrupt gets a note that says how to resume."""
    try:
        with locked(path), naming_in_errors(path):
            yield
    except (KeyboardInterrupt, SystemExit) as stop:
        stop.add_note(f"To continue, run it again with `out` {path} and `resume=True`, not `overwrite=True`.")
        raise


@contextmanager
def locked_output(
    path: Path, overwrite: bool, *, source: StrPath | None = None, resume: bool | None = None
) -> Iterator[None]:
    """Lock a file that a command is about to write. Raise if writing it could lose anything.

    `source` is the command's input, which is never replaced. `resume` says whether the user wants the file
    continued, and is None if the command cannot continue a file.
    """
    if path.exists() and not path.is_file():
        raise FileExistsError(f"{path} exists, and is not a file that can be replaced; give another name")
    if source and path.exists() and path.samefile(source):
        raise InputError(f"{path} is the input; give another name to write")
    # A command that is already resuming needs no note on how to resume.
    lock = locked_resumable if resume is False else locked
    with lock(path), naming_in_errors(path):
        if path.exists() and not (overwrite or resume):
            choices = "`overwrite=True`" if resume is None else "`resume=True`, `overwrite=True`"
            raise FileExistsError(f"{path} exists; use {choices} or another name")
        yield


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a temporary file that atomically replaces `path` when the `with` block ends without an error.

    A symbolic link stays a link, and the file that it points to is replaced.
    """
    real = real_path(path)
    real.parent.mkdir(parents=True, exist_ok=True)
    partial = beside(path, ".partial")
    try:
        with naming_in_errors(path), partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(real)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


def versions(*other_packages: str) -> dict[str, str]:
    """Return the versions of Python, this package, its core dependencies and `other_packages`."""
    found = {"python": platform.python_version(), "solitaire-env": __version__}
    for package in ("gymnasium", "numpy", "numba", *other_packages):
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found
