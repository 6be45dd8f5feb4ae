"""The README, the docs and the notebooks run as they are written."""

import re

import nbformat
import pytest
from nbclient import NotebookClient
from support import ROOT, snippets

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# libraries.md needs packages that the main environment lacks, so tests/clients runs it.
WITH_SNIPPETS = [page for page in PAGES if snippets(page.read_text()) and page.name != "libraries.md"]


@pytest.mark.parametrize("page", WITH_SNIPPETS, ids=lambda page: page.name)
def test_the_snippets_run(page):
    code = "\n".join(snippets(page.read_text()))
    shortened = re.sub(r"learn\(\d_000_000\)", "learn(8192)", code)
    exec(compile(shortened, page.name, "exec"), {"__name__": "snippet"})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [heading.lower().replace("`", "").replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_is_stored_with_its_outputs_and_runs(path, monkeypatch):
    monkeypatch.setenv("SOLITAIRE_SMALL", "1")
    notebook = nbformat.read(path, as_version=4)
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")
    NotebookClient(notebook, timeout=300).execute()
    assert any(
        "image/png" in output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])
    )
