import compileall
import os
import shutil

import pytest
from support import import_afresh, run_python

KERNEL = """
from solitaire_env.engine.compiler import kernel
from .constants import NUMBER

@kernel
def number():
    return NUMBER
"""
ASK = "from package.kernels import number; print(number(), sum(number.stats.cache_hits.values()))"


@pytest.fixture(autouse=True)
def _cache_beside_the_sources(monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setattr("numba.config.CACHE_DIR", "")


def write_package(folder, number):
    package = folder / "package"
    package.mkdir(exist_ok=True)
    (package / "__init__.py").touch()
    (package / "constants.py").write_text(f"NUMBER = {number}")
    if not (package / "kernels.py").exists():
        (package / "kernels.py").write_text(KERNEL)


def ask():
    """What `ASK` prints."""
    with import_afresh("package.kernels") as kernels:
        return f"{kernels.number()} {sum(kernels.number.stats.cache_hits.values())}"


@pytest.mark.slow
def test_a_change_in_another_file_invalidates_the_cache(tmp_path):
    write_package(tmp_path, 1)
    assert [ask(), run_python(ASK)] == ["1 0", "1 1"]
    write_package(tmp_path, 22)
    assert ask() == "22 0"


@pytest.mark.slow
def test_kernels_run_with_no_writable_cache(tmp_path):
    write_package(tmp_path, 1)
    (tmp_path / "package" / "__pycache__").touch()  # A file blocks the creation of this folder.
    nowhere = dict.fromkeys(
        ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"), str(tmp_path / "package" / "__pycache__")
    )
    assert [run_python(ASK, env=os.environ | nowhere) for _ in range(2)] == ["1 0", "1 0"]


@pytest.mark.slow
def test_bounds_checks_take_effect_despite_a_warm_cache(tmp_path):
    (tmp_path / "reader.py").write_text(
        "from solitaire_env.engine.compiler import kernel\n@kernel\ndef read(array):\n    return array[3]"
    )
    code = "import numpy, reader\ntry: reader.read(numpy.zeros(9)[:2])\nexcept IndexError: print('caught')"
    assert [run_python(code, env=os.environ | {"NUMBA_BOUNDSCHECK": flag}) for flag in "01"] == ["", "caught"]


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("damage", [lambda _: b"", lambda data: data[:-200] + bytes(100) + data[-100:]])
def test_a_damaged_cache_is_recompiled_and_repaired(tmp_path, pattern, damage):
    write_package(tmp_path, 1)
    ask()
    [path] = tmp_path.rglob(pattern)
    path.write_bytes(damage(path.read_bytes()))
    assert [ask(), ask()] == ["1 0", "1 1"]


@pytest.mark.slow
def test_kernels_run_with_the_cache_over_quota(tmp_path):
    write_package(tmp_path, 1)
    assert run_python(f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99)); {ASK}") == "1 0"


@pytest.mark.parametrize("form", ["zip", "bytecode"])
@pytest.mark.slow
def test_kernels_run_without_source_files(tmp_path, form):
    write_package(tmp_path, 1)
    if form == "zip":
        shutil.make_archive("archive", "zip", base_dir="package")
        shutil.rmtree("package")
    compileall.compile_dir("package", legacy=True, quiet=1)
    for source in tmp_path.rglob("*.py"):
        source.unlink()
    assert run_python(f"import sys; sys.path.append('archive.zip'); {ASK}") == "1 0"
