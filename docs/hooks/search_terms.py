"""MkDocs hook: let the search find a flag, and a method by its class and name.

javascripts/search_query.js changes the queries to match.
"""

import json
import re
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import event_priority

_FLAG = re.compile(r"(?<![\w-])--[a-z][\w-]*")
_UNICODE_HYPHEN = "\u2010"  # The search gives it no meaning, so a flag that is written with it is one word.
# The first pattern that matches a section's address gives the factor of its score.
_BOOSTS = {
    r"api/.*#.*\.[A-Z]\w*\.\w+$": 0.2,  # A search for a class finds the class before its members.
    r"api/.*#solitaire_": 1.5,  # A name's entry comes before a heading that has the name.
    r"environment\.html": 1.5,  # Many pages use the names that this one describes.
    r"notebooks/|CHANGELOG|CONTRIBUTING|results\.html": 0.3,  # These use names that other pages describe.
}


@event_priority(-50)  # The `search` plugin has written its index, and `offline` has not yet copied it.
def on_post_build(config: MkDocsConfig) -> None:
    path = Path(config.site_dir, "search", "search_index.json")
    index = json.loads(path.read_text("utf-8"))
    for entry in index["docs"]:
        entry["text"] = _FLAG.sub(lambda flag: flag[0].replace("-", _UNICODE_HYPHEN), entry["text"])
        _add_qualified_names(entry)
        entry["boost"] = _boost(entry["location"])
    path.write_text(json.dumps(index), "utf-8")


def _boost(location: str) -> float:
    for pattern, boost in _BOOSTS.items():
        if re.match(pattern, location):
            return boost
    return 1


def _add_qualified_names(entry: dict[str, Any]) -> None:
    """Add a name such as `Simulator.step` to a method's title, or to the text that lists attributes."""
    if member := re.search(r"#.*\.(?P<qualified>[A-Z]\w*\.(?P<name>\w+))$", entry["location"]):
        entry["title"] = f"{member['name']} <small>{member['qualified']}</small>"
    elif owner := re.search(r"#.*\.(?P<name>[A-Z]\w*)$", entry["location"]):
        _, _, listing = entry["text"].partition("Attributes:")
        attributes = re.findall(r"<li>\s*<code>(\w+)</code>", listing)
        names = ", ".join(f"{owner['name']}.{attribute}" for attribute in attributes)
        entry["text"] += f"<p>{names}</p>"
