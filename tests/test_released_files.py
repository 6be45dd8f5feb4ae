"""Files that earlier releases saved, including pickles and models, load in a new process."""

import json
import os
import shutil
import tomllib
from pathlib import Path

import pytest
from support import DATA, run_python

from solitaire_agents import check_results, evaluate_agent, train_agent
from solitaire_agents.storage.config import load_config

RELEASED = os.environ.get("SOLITAIRE_RELEASED") and Path(os.environ["SOLITAIRE_RELEASED"]).resolve()

CONTINUE_PLAYING = """
import json, pickle
things = pickle.load(open("saved/objects.pickle", "rb"))
env, actions = things["env"], []
for _ in range(40):
    actions.append(int(env.unwrapped.action_masks().argmax()))
    env.step(actions[-1])
print(json.dumps([str(things["game"]), actions, sorted(things), str(env.unwrapped.game)]))
"""
CONTINUE_PLANNING = """
import json, pickle
things = pickle.load(open("saved/planning.pickle", "rb"))
simulator, states = things["simulator"], things["states"]
step = simulator.observe(states)
simulator.step(states, things["agent"].act(step.observations, step.masks, range(2)))
print(json.dumps(simulator.keys(states).tolist()))
"""
needs_released = pytest.mark.skipif(
    not RELEASED, reason="SOLITAIRE_RELEASED does not name a folder of released files"
)


@needs_released
@pytest.mark.parametrize("release", ["1.0.0", "1.1.0", "1.2.0"])
def test_the_files_of_a_release_load(release):
    saved = shutil.copytree(RELEASED / release, Path("saved"))
    expected = json.loads((saved / "expected.json").read_text())
    *loaded, game_after = json.loads(run_python(CONTINUE_PLAYING))
    assert game_after == expected.get("env_game_after_them", game_after)
    assert loaded == [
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


@needs_released
@pytest.mark.parametrize("release", ["1.1.0", "1.2.0"])
def test_the_value_and_the_states_of_a_release_play_as_recorded(release):
    saved = shutil.copytree(RELEASED / release, Path("saved"))
    expected = json.loads((saved / "expected.json").read_text())
    assert json.loads(run_python(CONTINUE_PLANNING)) == expected["state_keys"]
    games = evaluate_agent("titan", saved / "value-run", deals=5, nodes=4000).records()
    assert [game["length"] for game in games] == expected["value_run_lengths"]
    steps = json.loads((saved / "value-run/curve.json").read_text())["points"][-1]["steps"]
    train_agent("titan", out=saved / "value-run", resume=True, steps=steps + 1)
    assert json.loads((saved / "value-run/curve.json").read_text())["points"][-1]["steps"] > steps


@needs_released
def test_a_menu_model_plays_as_recorded():
    expected = json.loads((RELEASED / "1.2.0/expected.json").read_text())
    games = evaluate_agent("titan", RELEASED / "1.2.0/menu.zip", deals=5, max_episode_steps=300).records()
    assert [game["length"] for game in games] == expected["menu_zip_lengths"]


@needs_released
@pytest.mark.parametrize("run", ["1.0.0/run", "1.1.0/run", "1.1.0/value-run", "1.2.0/run", "1.2.0/value-run"])
def test_the_config_of_a_run_takes_nothing_from_todays_defaults(run):
    path = RELEASED / run / "config.toml"
    stored = tomllib.loads(path.read_text())
    config = load_config(path, "titan", {}).model_dump(mode="json")
    section = config[stored["algorithm"]]
    expected = {"features": "basic", "patience": 0, "menu_size": 32, "optimiser": "adam"}
    expected |= stored[stored["algorithm"]]
    assert section == {key: expected[key] for key in section}


def test_unpickled_objects_continue_as_they_did_in_their_release():
    folder = DATA / "formats-1"
    found = run_python(f"import runpy; runpy.run_path({str(folder / 'pickles.py')!r})['go_on']()")
    assert json.loads(found) == json.loads((folder / "pickles.json").read_text())
