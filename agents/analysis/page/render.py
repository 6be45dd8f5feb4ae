"""Rendering the page's template, and checking and locking the file that the page is written to."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from solitaire_env.engine.checks import InputError

from ...storage.files import locked_output, real_path
from ...terminal import printable


def render_page(**variables: object) -> str:
    return _templates().get_template("page.html").render(variables)


def render_frame(page: str) -> str:
    """Return the page in a sandboxed iframe, which isolates its styles, key events and variables."""
    return _templates().get_template("frame.html").render(page=page)


@contextmanager
def locked_page(path: Path, overwrite: bool, *, source: Path | None = None) -> Iterator[None]:
    """Check that a page can be written to `path`, and lock the file, before any slow work starts.

    `source` is the command's input file, which the page must not replace.
    """
    folder = real_path(path).parent
    if not folder.is_dir():
        raise InputError(f"there is no folder {folder}")
    with locked_output(path, overwrite, source=source):
        yield


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"printable": printable, "percent": _percent}
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return templates


def _percent(fraction: float, sign: str = "") -> str:
    """Format a whole percentage. With `sign="+"`, a positive number shows its sign too."""
    return f"{fraction:{sign}z.0%}".replace("-", "−")
