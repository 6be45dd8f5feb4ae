from pathlib import Path

import pytest
from chromium import start_chromium


@pytest.fixture(scope="session")
def browser():
    with start_chromium() as started:
        yield started


@pytest.fixture
def visit(browser):
    """Open HTML as a file. The test fails if the page makes a request or writes to the console."""
    context = browser.new_context(offline=True)
    context.set_default_timeout(20_000)
    files = []
    requests = []
    messages = []
    context.on("request", lambda request: requests.append(request.url))
    context.on("console", lambda message: messages.append(message.text))
    context.on("weberror", lambda error: messages.append(str(error.error)))

    def open_page(html, width=1280, scheme="light", height=800):
        path = Path(f"page-{len(files)}.html").resolve()
        path.write_text(html, encoding="utf-8")
        files.append(path.as_uri())
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": height})
        page.emulate_media(color_scheme=scheme)
        page.goto(path.as_uri())
        return page

    yield open_page
    context.close()
    assert messages == []
    assert {request.partition("#")[0] for request in requests} == set(files)
