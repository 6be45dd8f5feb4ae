"""Reading files as people save them, and writing files so that a crash cannot tear them."""

import gzip
import hashlib
import io
import os
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import pydantic
import webencodings
from filelock import FileLock, Timeout

from solitaire_env.engine.checks import InputError

StrPath = str | os.PathLike[str]

MAX_TOML_BYTES = 2**20
LOCK = ".lock"
BOM = "\ufeff"


def check_size(path: Path, limit: int) -> None:
    if path.stat().st_size > limit:
        raise InputError(f"{path} is larger than the limit of {limit // 2**20:,} MiB for such a file")


def digest_of(chunks: Iterable[bytes]) -> str:
    """The short fingerprint by which stored files and messages name some data."""
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()[:16]


def open_text(file: io.BufferedReader | gzip.GzipFile) -> io.TextIOWrapper:
    """UTF-8, or the encoding that a byte-order mark announces. The mark itself stays, as `BOM`."""
    return io.TextIOWrapper(file, webencodings.decode(file.peek(3), "utf-8")[1].name, errors="replace")


@contextmanager
def checking(place: str) -> Iterator[None]:
    """Report a bad value in one line that begins with its `place`."""
    try:
        yield
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"])) + ": " * bool(fault["loc"])
        raise InputError(f"{place}: {key}{fault['msg'].removeprefix('Value error, ')}") from None
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def read_toml(path: Path) -> dict[str, Any]:
    check_size(path, MAX_TOML_BYTES)
    with path.open("rb") as file:
        text = open_text(file).read(MAX_TOML_BYTES).removeprefix(BOM)
    if not text.strip():
        raise InputError(f"{path} is empty")
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def check_format(path: Path, found: object, expected: str) -> None:
    """Raise unless `found`, the file's own word for its format and version, is `expected`."""
    (name, _, ours), theirs = expected.partition("/"), str(found).partition("/")[2]
    if not str(found).startswith(f"{name}/"):
        raise InputError(f"{path} is not a {name} file")
    if found != expected:
        newer = theirs.isdecimal() and float(theirs) > int(ours)
        advice = "upgrade solitaire-env" if newer else "no release wrote that version"
        raise InputError(f"{path} has format {found}, and this release reads {expected}; {advice}")


@contextmanager
def naming_in_errors(path: StrPath) -> Iterator[None]:
    """Put `path` into the message of a failed write, which otherwise names no file."""
    try:
        yield
    except OSError as error:
        if error.errno and (error.filename is None or str(error.filename).endswith(".partial")):
            error.filename = str(path)
        raise


def real_path(path: Path) -> Path:
    """The path with its symbolic links followed. Unlike `Path.resolve`, this never raises."""
    return Path(os.path.realpath(path))


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Be the only writer of a file or an existing folder. The system frees the lock of a killed process."""
    real = real_path(path)
    lock = real / LOCK if real.is_dir() else real.with_name(f".{real.name}{LOCK}")
    try:
        held = FileLock(lock).acquire(timeout=0)
    except Timeout:
        raise InputError(f"another command is writing to {path}") from None
    with held:
        try:
            yield
        finally:
            with suppress(OSError):  # Windows removes no open file
                lock.unlink()


@contextmanager
def locked_resumable(path: Path) -> Iterator[None]:
    """`locked`, for an output that `--resume` can finish. A signal's exception gets a note that says so."""
    try:
        with locked(path), naming_in_errors(path):
            yield
    except (KeyboardInterrupt, SystemExit) as stop:
        stop.add_note(f"To go on, repeat the command with --out {path} --resume, and without --overwrite.")
        raise


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole. Until then, `path` keeps its old bytes.

    A symbolic link stays a link, and the file that it points to is replaced.
    """
    real = real_path(path)
    real.parent.mkdir(parents=True, exist_ok=True)
    partial = real.with_name(f".{real.name}.partial")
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
