"""Starting a Chromium that is already installed, with its background networking off."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def start_chromium():
    path = shutil.which(os.environ.get("SOLITAIRE_CHROMIUM", "chromium"))
    if path is None:
        raise FileNotFoundError("put chromium on PATH, or set SOLITAIRE_CHROMIUM to the browser's path")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=FLAGS) as browser,
    ):
        yield browser
