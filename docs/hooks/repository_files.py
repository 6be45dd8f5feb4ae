"""MkDocs hook: publish the files outside docs/ that the manual links to.

Links in the Markdown files are relative paths in the repository, so they work there. MkDocs publishes only
docs/. This hook makes a page for each other file that the navigation or a link names, and points the links at
those pages. A link to a missing file is left unchanged, so that MkDocs reports it.
"""

import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page
from page_text import as_markdown

# Code is matched too, so that text inside it is never taken for a link.
_CODE_OR_LINK = re.compile(
    r'^(?P<fence>`{3,}).*?^(?P=fence)|`[^`\n]*`|(?P<prefix>\]\(|<img src=")(?P<path>[^)"#:\s]+)(?=[)"#])',
    re.MULTILINE | re.DOTALL,
)
_sources: dict[str, Path] = {}
"""The file in the repository that each generated page was made from, by the page's path in the site."""


def on_config(config: MkDocsConfig) -> None:
    """Replace the navigation's paths outside docs/ with the paths of their pages."""
    _sources.clear()
    config.nav = _with_site_paths(config.nav, Path(config.docs_dir))


def on_files(files: Files, config: MkDocsConfig) -> None:
    """Add a page for each file outside docs/ that can be reached from the navigation."""
    docs = Path(config.docs_dir)
    pending = list(_sources.values())
    for file in files.documentation_pages():
        pending += _linked_files(file.content_string, (docs / file.src_uri).parent)
    while pending:
        source = pending.pop()
        site_path = _site_path(source, docs)
        if source.is_relative_to(docs) or files.get_file_from_path(site_path):
            continue
        markdown = as_markdown(source, docs.parent)
        files.append(File.generated(config, site_path, content=markdown, inclusion=InclusionLevel.NOT_IN_NAV))
        _sources[site_path] = source
        pending += _linked_files(markdown, source.parent)


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    """Turn each link's path in the repository into the path in the site."""
    docs = Path(config.docs_dir)
    site_path = page.file.src_uri
    folder = _sources.get(site_path, docs / site_path).parent

    def rewrite(match: re.Match[str]) -> str:
        target = _target(match, folder)
        if target is None:
            return match[0]
        relative = os.path.relpath(_site_path(target, docs), Path(site_path).parent)
        return match["prefix"] + Path(relative).as_posix()

    return _CODE_OR_LINK.sub(rewrite, markdown)


def _with_site_paths(entry: list | dict | str, docs: Path) -> list | dict | str:
    if isinstance(entry, list):
        return [_with_site_paths(item, docs) for item in entry]
    if isinstance(entry, dict):
        return {title: _with_site_paths(item, docs) for title, item in entry.items()}
    source = Path(os.path.normpath(docs / entry))
    if source.is_relative_to(docs) or not source.exists():
        return entry
    site_path = _site_path(source, docs)
    _sources[site_path] = source
    return site_path


def _linked_files(markdown: str, folder: Path) -> list[Path]:
    targets = [_target(match, folder) for match in _CODE_OR_LINK.finditer(markdown)]
    return [target for target in targets if target is not None]


def _target(match: re.Match[str], folder: Path) -> Path | None:
    """Return the existing file or folder that a match links to, or None."""
    if match["path"] is None:
        return None
    target = Path(os.path.normpath(folder / match["path"]))
    return target if target.exists() else None


def _site_path(source: Path, docs: Path) -> str:
    if source.is_relative_to(docs):
        return source.relative_to(docs).as_posix()
    path = source.relative_to(docs.parent).as_posix()
    if path == "README.md":
        return "index.md"
    return path.removesuffix(".md") + ".md"
