"""Extracting an earlier commit of this project, so that a benchmark can compare it with the working tree."""

import io
import subprocess
import sys
import tarfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FORMER_DEPENDENCIES = ["webencodings"]
"""Packages that release 1.1.0 imports, and that this project no longer installs."""


def peer_folder(commit):
    """A folder for `PYTHONPATH` with a commit's packages. Later calls reuse it and its compiled kernels."""
    folder = ROOT / "build" / f"peer-{commit}"
    if not folder.exists():
        archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True).stdout
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        (folder / "solitaire_agents").symlink_to("agents")
        for name in ("configs", "_configs"):
            (folder / "agents" / name).symlink_to("../configs")
    if missing := [name for name in FORMER_DEPENDENCIES if not (folder / name).exists()]:
        subprocess.run(
            [sys.executable, "-m", "pip", "install", "--quiet", "--target", folder, *missing], check=True
        )
    return folder
