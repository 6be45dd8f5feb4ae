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
# libraries.md needs packages that the main environment lacks, so tests/clients runs it.
WITH_SNIPPETS = [page for page in PAGES if snippets(page.read_text()) and page.name != "libraries.md"]


@pytest.mark.parametrize("page", WITH_SNIPPETS, ids=lambda page: page.name)
def test_the_snippets_run(page):
    code = "\n".join(snippets(page.read_text()))
    shortened = re.sub(r"learn\(\d+_000_000\)", "learn(8192)", code)
    exec(compile(shortened, page.name, "exec"), {"__name__": "snippet"})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_work_in_the_repository(page):
    text = page.read_text()
    for picture in re.findall(r'<img src="([^"]*)"', text):
        assert (page.parent / picture).exists()
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_is_stored_with_its_outputs_and_runs(path, monkeypatch):
    monkeypatch.setenv("SOLITAIRE_SMALL", "1")
    notebook = nbformat.read(path, as_version=4)
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")
    NotebookClient(notebook, timeout=300).execute()
    assert any(
        "image/png" in output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])
    )


SMALL_PACKAGE = '''
__all__ = ["Complete", "undocumented", "unlisted"]

class Complete:
    """A class."""
    def described(self): """A method."""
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
        "solitaire_env.Complete.bare has no docstring",
        "solitaire_env.undocumented has no docstring",
        "solitaire_env.unlisted is missing from the API reference",
    ]
    assert len(warnings) == len(expected), build.stderr
    assert all(any(text in warning for warning in warnings) for text in expected), build.stderr
    site = tmp_path / config["site_dir"]
    assert 'href="api.html#names"' in (site / "index.html").read_text()
    assert 'href="examples/one.py.html"' in (site / "api.html").read_text()
    assert "the example" in (site / "examples" / "one.py.html").read_text()
