"""The wheel contains everything that training, evaluation and the review page need."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT, run_python

PIP = [sys.executable, "-m", "pip", "--quiet"]


@pytest.mark.slow
def test_a_wheel_trains_and_evaluates_outside_the_checkout(tmp_path):
    leave_out = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "runs")
    shutil.copytree(ROOT, "source", ignore=leave_out)
    subprocess.run([*PIP, "wheel", "--no-deps", "./source"], check=True)
    subprocess.run([*PIP, "install", "--no-deps", "--target", "site", *tmp_path.glob("*.whl")], check=True)
    shutil.rmtree("source")
    code = """
import json, sys
sys.meta_path[:] = [finder for finder in sys.meta_path if "editable" not in repr(finder).lower()]
import solitaire_agents as agents, solitaire_env
settings = {"ppo.games": 4, "validation.deals": 2, "start_from": "ppo", "ppo.learning_rate": 0}
run = agents.train_agent("imperial-guards", steps=1, overrides=settings)
wins = agents.evaluate_agent("imperial-guards", run, deals=10).wins
print(json.dumps([agents.__file__, solitaire_env.__file__, wins]))
"""
    *files, wins = json.loads(run_python(code, env=os.environ | {"PYTHONPATH": str(tmp_path / "site")}))
    assert all(file.startswith(str(tmp_path / "site")) for file in files)
    assert wins >= 5
    installed = tmp_path / "site" / "solitaire_agents"
    for file in (ROOT / "agents").rglob("*.*"):
        assert "__pycache__" in file.parts or (installed / file.relative_to(ROOT / "agents")).exists()
    assert (tmp_path / "site" / "bin" / "solitaire").exists()
