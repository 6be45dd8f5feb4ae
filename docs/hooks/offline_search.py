"""MkDocs hook: make the search work from a file, and find a method by its class and name."""

import json
import re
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


@event_priority(-50)  # The `search` plugin has written its index, and `offline` has not yet copied it.
def on_post_build(config: MkDocsConfig) -> None:
    site = Path(config.site_dir)
    [worker] = Path(str(files("material"))).glob("templates/assets/javascripts/workers/search.*.js")
    script = _WORKER_FROM_BLOB.replace("SOURCE", json.dumps(worker.read_text("utf-8")))
    (site / _SCRIPT).write_text(script, "utf-8")
    _add_qualified_names(site / "search" / "search_index.json")


def _add_qualified_names(path: Path) -> None:
    """Add a name such as `Simulator.step` to each method's title, and to the text that lists attributes."""
    index = json.loads(path.read_text("utf-8"))
    for entry in index["docs"]:
        if member := re.search(r"#.*\.([A-Z]\w*\.(\w+))$", entry["location"]):
            entry["title"] = f"{member[2]} <small>{member[1]}</small>"
            entry["boost"] = 0.2  # A search for a class finds the class before its members.
        elif found := re.search(r"#.*\.([A-Z]\w*)$", entry["location"]):
            attributes = re.findall(r"<li>\s*<code>(\w+)</code>", entry["text"].partition("Attributes:")[2])
            entry["text"] += f"<p>{', '.join(f'{found[1]}.{name}' for name in attributes)}</p>"
    path.write_text(json.dumps(index), "utf-8")
