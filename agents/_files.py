"""Reading files as people save them, and writing files so that a crash cannot tear them."""

import codecs
import hashlib
import os
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock, Timeout

from solitaire_env.engine._checks import InputError

StrPath = str | os.PathLike[str]

MAX_TOML_BYTES = 2**20
LOCK = ".lock"


def check_size(path: Path, limit: int) -> None:
    if path.stat().st_size > limit:
        raise InputError(f"{path} is larger than the limit of {limit // 2**20:,} MiB for such a file")


def digest_of(chunks: Iterable[bytes]) -> str:
    """The short fingerprint by which stored files and messages name some data."""
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()[:16]


def encoding_of(start: bytes) -> str:
    """The encoding that a file's first bytes announce. Windows tools write UTF-16, or UTF-8 with a mark."""
    return "utf-16" if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"


def read_toml(path: Path) -> dict[str, Any]:
    check_size(path, MAX_TOML_BYTES)
    with path.open("rb") as file:
        data = file.read(MAX_TOML_BYTES)
    text = data.decode(encoding_of(data), errors="replace")
    if not text.strip():
        raise InputError(f"{path} is empty")
    try:
        return tomllib.loads("\n".join(text.splitlines()))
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
def naming(path: StrPath) -> Iterator[None]:
    """Put `path` into the message of a failed write, which otherwise names no file."""
    try:
        yield
    except OSError as error:
        if error.errno and (error.filename is None or str(error.filename).endswith(".partial")):
            error.filename = str(path)
        raise


@contextmanager
def owning(path: Path) -> Iterator[None]:
    """Be the only writer of a file or an existing folder. The system frees the lock of a killed process."""
    real = path.resolve()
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
def owning_resumable(path: Path) -> Iterator[None]:
    """`owning`, for an output that `--resume` can finish. A signal's exception gets a note that says so."""
    try:
        with owning(path), naming(path):
            yield
    except (KeyboardInterrupt, SystemExit) as stop:
        stop.add_note(f"To go on, repeat the command with --out {path} --resume.")
        raise


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole. Until then, `path` keeps its old bytes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with naming(path), partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)
