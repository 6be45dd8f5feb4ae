"""What release 1.0.0 saved, pickles and models included, loads in a fresh process."""

import json
import os
import shutil
from pathlib import Path

import pytest
from support import DATA, run_python

from solitaire_agents import check_results, evaluate_agent, train_agent

RELEASED = os.environ.get("SOLITAIRE_RELEASED") and Path(os.environ["SOLITAIRE_RELEASED"]).resolve()

PLAY_ON = """
import json, pickle
things = pickle.load(open("saved/objects.pickle", "rb"))
env, actions = things["env"], []
for _ in range(40):
    actions.append(int(env.unwrapped.action_masks().argmax()))
    env.step(actions[-1])
print(json.dumps([str(things["game"]), actions, sorted(things)]))
"""


@pytest.mark.skipif(not RELEASED, reason="SOLITAIRE_RELEASED does not name a folder of released files")
def test_the_files_of_a_release_load():
    saved = shutil.copytree(RELEASED / "1.0.0", Path("saved"))
    expected = json.loads((saved / "expected.json").read_text())
    assert json.loads(run_python(PLAY_ON)) == [
        expected["game"],
        expected["env_first_allowed_actions"],
        ["card", "env", "game", "move", "options", "rules"],
    ]
    run_python("from sb3_contrib import MaskablePPO; MaskablePPO.load('saved/run/model.zip')")
    audit = check_results(saved / "greedy.jsonl.gz")
    assert (audit.faults, audit.evaluation.wins) == ([], expected["greedy_wins_of_12"])
    for key, agent in {"run_wins_of_20": saved / "run", "zip_wins_of_20": saved / "run/model.zip"}.items():
        assert evaluate_agent("imperial-guards", agent, deals=20).wins == expected[key]
    steps = json.loads((saved / "run/curve.json").read_text())["points"][-1]["steps"]
    train_agent("imperial-guards", out=saved / "run", resume=True, steps=steps + 1)
    assert json.loads((saved / "run/curve.json").read_text())["points"][-1]["steps"] > steps


def test_pickled_objects_go_on_as_they_did():
    folder = DATA / "formats-1"
    found = run_python(f"import runpy; runpy.run_path({str(folder / 'pickles.py')!r})['go_on']()")
    assert json.loads(found) == json.loads((folder / "pickles.json").read_text())
