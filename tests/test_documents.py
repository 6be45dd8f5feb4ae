"""The README, the docs and the notebooks run as they are written, and the manual's build rejects faults."""

import json
import re
import shutil
import subprocess
import sys

import nbformat
import pytest
import yaml
from nbclient import NotebookClient
from support import ROOT, snippets

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
SHORTENINGS = {
    r"learn\(\d+_000_000\)": "learn(32_768)",
    r"steps=\d00_000": "steps=4096",
    r"deals=500, split": "deals=5, split",
    r"TRAINING_DEALS\[:500\]": "TRAINING_DEALS[:5]",
}


def snippets_of(page):
    """From these headings on, a page needs packages that only the environment of tests/clients has."""
    return snippets(re.split(r"\n## (?:RLlib|Inspect)\n", page.read_text())[0])


def markdown_of(path):
    if path.suffix == ".md":
        return path.read_text()
    return "\n".join(cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "markdown")


@pytest.mark.slow
@pytest.mark.usefixtures("short_validation")
@pytest.mark.parametrize("page", list(filter(snippets_of, PAGES)), ids=lambda page: page.name)
def test_the_snippets_run(page):
    shortened = "\n".join(snippets_of(page))
    for long, short in SHORTENINGS.items():
        shortened = re.sub(long, short, shortened)
    exec(compile(shortened, page.name, "exec"), {"__name__": "snippet"})


@pytest.mark.parametrize("page", PAGES + NOTEBOOKS, ids=lambda page: page.name)
def test_the_links_and_the_named_scripts_exist_in_the_repository(page):
    text = markdown_of(page)
    for script in re.findall(r"\b(?:benchmarks|tests)/[\w/]+\.py", text):
        assert (ROOT / script).exists()
    for picture in re.findall(r'<img src="([^"]*)"', text):
        assert (page.parent / picture).exists()
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]


@pytest.mark.slow
def test_the_notebooks_are_stored_with_their_outputs_and_run(monkeypatch):
    """They share one kernel, so that the libraries are imported once. Each starts without any variable."""
    monkeypatch.setenv("SOLITAIRE_SMALL", "1")
    notebooks = [
        [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"] for path in NOTEBOOKS
    ]
    assert all(cell.execution_count for cells in notebooks for cell in cells)
    joined = nbformat.v4.new_notebook()
    for cells in notebooks:
        joined.cells += [nbformat.v4.new_code_cell("%reset -f"), *cells]
    NotebookClient(joined, timeout=600).execute()
    for cells in notebooks:
        assert any("image/png" in output.get("data", {}) for cell in cells for output in cell.outputs)


SMALL_PACKAGE = '''
__all__ = ["Complete", "undocumented", "unlisted"]

LIMIT = 1234

class Hidden: ...

class Complete:
    """A class."""
    def described(self, steps: int = LIMIT) -> Hidden: """A method."""
    def bare(self): ...

def undocumented(): ...

def unlisted(): """A function."""
'''
SMALL_MANUAL = {
    "pyproject.toml": 'tool.setuptools.package-dir.solitaire_env = "source"',
    "source/__init__.py": SMALL_PACKAGE,
    "README.md": "[API](docs/api.md#names) [gone](docs/api.md#no-such-heading)",
    "docs/api.md": (
        "# Names\n\n[example](../examples/one.py) [gone](../examples/two.py) ![](//other.invalid/a.png)\n\n"
        "::: solitaire_env.Complete\n\n::: solitaire_env.undocumented\n"
    ),
    "examples/one.py": "print('the example')",
}


@pytest.mark.slow
def test_the_build_of_the_manual_publishes_linked_files_and_fails_on_each_kind_of_fault(tmp_path):
    config = yaml.safe_load((ROOT / "mkdocs.yml").read_text())
    config |= {"nav": ["../README.md", "api.md"], "watch": [], "extra": {"public_modules": ["solitaire_env"]}}
    shutil.copytree(ROOT / "docs" / "hooks", "docs/hooks")
    for name, text in (SMALL_MANUAL | {"mkdocs.yml": json.dumps(config)}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    build = subprocess.run([sys.executable, "-m", "mkdocs", "build"], capture_output=True, text=True)

    assert build.returncode == 1
    warnings = [line for line in build.stderr.splitlines() if line.startswith("WARNING")]
    expected = [
        "#no-such-heading",
        "examples/two.py",
        "other.invalid/a.png from another host",
        "shows solitaire_env.Hidden, which has no entry",
        "solitaire_env.Complete.bare has no docstring",
        "solitaire_env.undocumented has no docstring",
        "solitaire_env.unlisted is missing from the API reference",
    ]
    assert len(warnings) == len(expected), build.stderr
    assert all(any(text in warning for warning in warnings) for text in expected), build.stderr
    site = tmp_path / config["site_dir"]
    assert 'href="api.html#names"' in (site / "index.html").read_text()
    assert 'href="examples/one.py.html"' in (site / "api.html").read_text()
    assert "1234" in (site / "api.html").read_text()
    assert "the example" in (site / "examples" / "one.py.html").read_text()
