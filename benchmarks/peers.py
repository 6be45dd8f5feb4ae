"""Extracting the previous release, so that a benchmark can compare it with the working tree."""

import io
import subprocess
import tarfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RELEASE = "59dec65"  # version 1.2.0


def release_folder():
    """A folder for `PYTHONPATH` with its packages. Later calls reuse it and its compiled kernels."""
    folder = ROOT / "build" / f"peer-{RELEASE}"
    if not folder.exists():
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        (folder / "solitaire_agents").symlink_to("agents")
        (folder / "agents" / "configs").symlink_to("../configs")
    return folder
