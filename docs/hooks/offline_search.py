"""MkDocs hook: make the search work from a file, without a server."""

import json
from importlib.resources import files
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import event_priority

# The `offline` plugin loads a script from another host, unless the name of one of ours has "iframe-worker".
_SCRIPT = "assets/javascripts/instead-of-iframe-worker.js"
# A page that was opened as a file may not start a worker from another file, but may start one from a blob.
_WORKER_FROM_BLOB = """\
if (location.protocol === "file:") {
  window.Worker = class extends Worker {
    constructor() {
      super(URL.createObjectURL(new Blob([SOURCE], { type: "text/javascript" })));
    }
  };
}
"""


@event_priority(100)
def on_config(config: MkDocsConfig) -> None:
    config.extra["polyfills"] = [_SCRIPT]


def on_post_build(config: MkDocsConfig) -> None:
    site = Path(config.site_dir)
    [worker] = Path(str(files("material"))).glob("templates/assets/javascripts/workers/search.*.js")
    script = _WORKER_FROM_BLOB.replace("SOURCE", json.dumps(worker.read_text("utf-8")))
    (site / _SCRIPT).write_text(script, "utf-8")
