"""MkDocs hook: warn about a page that loads a script, a style sheet or a picture from another host."""

import logging
from html.parser import HTMLParser
from urllib.parse import urlsplit

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.pages import Page

_log = logging.getLogger("mkdocs.hooks.other_hosts")


class _Resources(HTMLParser):
    """Collects the URLs that a browser loads together with a page."""

    def __init__(self) -> None:
        super().__init__()
        self.urls: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        url = dict(attrs).get("href" if tag == "link" else "src")
        if url:
            self.urls.append(url)


def on_post_page(output: str, page: Page, config: MkDocsConfig) -> None:
    resources = _Resources()
    resources.feed(output)
    for url in resources.urls:
        if urlsplit(url).netloc:
            _log.warning("%s loads %s from another host", page.file.src_uri, url)
