"""Convert a notebook, a source file or a folder of source files to the Markdown of a page."""

import json
from pathlib import Path
from typing import Any

_NOT_SEARCHED = "---\nsearch: {exclude: true}\n---\n"
"""Front matter for source files, which would otherwise come before the manual's pages in search results."""
_LANGUAGES = {".py": "python", ".toml": "toml", ".cff": "yaml", ".yml": "yaml"}


def as_markdown(source: Path, root: Path) -> str:
    """Return the page for `source`, a file or folder in the repository at `root`."""
    name = source.relative_to(root).as_posix()
    if source.is_dir():
        files = sorted(path for path in source.iterdir() if path.is_file())
        links = [f"- [`{file.name}`]({source.name}/{file.name})" for file in files]
        return "\n".join([f"# `{name}`", "", *links])
    text = source.read_text("utf-8")
    if source.suffix == ".md":
        return text
    if source.suffix == ".ipynb":
        blocks = [block for cell in json.loads(text)["cells"] for block in _cell_blocks(cell)]
        return "\n\n".join([*blocks, f"To run this notebook, open `{name}` in the repository."])
    code = _fenced(text, _LANGUAGES.get(source.suffix, "text"))
    return f"{_NOT_SEARCHED}# `{source.name}`\n\nThis is the file `{name}` in the repository.\n\n{code}"


def _cell_blocks(cell: dict[str, Any]) -> list[str]:
    source = "".join(cell["source"])
    if cell["cell_type"] != "code":
        return [source]
    return [_fenced(source, "python"), *map(_output_block, cell["outputs"])]


def _output_block(output: dict[str, Any]) -> str:
    """Return a stored output in the richest form that it has."""
    if output["output_type"] == "stream":
        return _fenced("".join(output["text"]), "{ .text .output }")
    data = {kind: "".join(lines) for kind, lines in output["data"].items()}
    if "text/html" in data:
        return f"<div>{data['text/html']}</div>"
    if "image/png" in data:
        encoded = data["image/png"].strip()
        return f'<img alt="The output of the cell above" src="data:image/png;base64,{encoded}">'
    if "text/markdown" in data:
        return data["text/markdown"]
    return _fenced(data["text/plain"], "{ .text .output }")


def _fenced(text: str, language: str) -> str:
    """Return a code block. It has four backticks, so the text may contain three."""
    return f"```` {language}\n{text.rstrip()}\n````"
