"""MkDocs hook: give mkdocstrings the source code, and warn about gaps in the API reference."""

import logging
import re
import shutil
import tomllib
from pathlib import Path

from griffe import Alias, Object
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import event_priority
from mkdocs.structure.pages import Page

_log = logging.getLogger("mkdocs.hooks.api_reference")


@event_priority(100)  # The copies must exist before mkdocstrings reads its own configuration.
def on_config(config: MkDocsConfig) -> None:
    """Copy each package to a folder with the name that it is imported by.

    mkdocstrings finds a package by the name of its folder, and agents/ installs as `solitaire_agents`.
    """
    root = Path(config.config_file_path).parent
    copies = root / "build" / "manual-sources"
    shutil.rmtree(copies, ignore_errors=True)
    project = tomllib.loads((root / "pyproject.toml").read_text("utf-8"))
    for package, folder in project["tool"]["setuptools"]["package-dir"].items():
        if "." not in package:
            shutil.copytree(root / folder, copies / package, ignore=shutil.ignore_patterns("__pycache__"))


def on_post_page(output: str, page: Page, config: MkDocsConfig) -> None:
    """Warn about each of this project's classes and constants that a page shows and does not define."""
    packages = "|".join(config.extra["public_modules"])
    for path in sorted(set(re.findall(rf'<span title="((?:{packages})[\w.]*\.[A-Z]\w*)"', output))):
        _log.warning("%s shows %s, which has no entry in the API reference", page.file.src_uri, path)


def on_post_build(config: MkDocsConfig) -> None:
    """Warn about each public name that has no entry in the reference or lacks a docstring."""
    plugin = config.plugins["mkdocstrings"]
    handler = plugin.get_handler("python")
    for module_name in config.extra["public_modules"]:
        module = handler.collect(module_name, handler.get_options({}))
        for name in module.exports:
            path = f"{module_name}.{name}"
            if path not in plugin.handlers.inventory:
                _log.warning("%s is missing from the API reference: add `::: %s` in docs/api", path, path)
            if name in module.members:
                _check_docstrings(path, module[name])


def _check_docstrings(path: str, definition: Object | Alias) -> None:
    """Check a public name, and the public methods and properties of a class."""
    if not definition.docstring:
        _log.warning("%s has no docstring", path)
    if definition.is_class:
        for name, member in definition.all_members.items():
            if not name.startswith("_") and (member.is_function or "property" in member.labels):
                _check_docstrings(f"{path}.{name}", member)
