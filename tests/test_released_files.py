"""Files that earlier releases saved, including pickles and models, still load."""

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

RELEASES = ["1.0.0", "1.1.0", "1.2.0"]

UNPICKLE = """
import json, pathlib, pickle
folder, found = pathlib.Path({folder!r}), {{}}
things = pickle.loads((folder / "objects.pickle").read_bytes())
assert sorted(things) == ["card", "env", "game", "move", "options", "rules"]
env, actions = things["env"], []
for _ in range(40):
    actions.append(int(env.unwrapped.action_masks().argmax()))
    env.step(actions[-1])
found.update(game=str(things["game"]), env_first_allowed_actions=actions)
found["env_game_after_them"] = str(env.unwrapped.game)
if (folder / "planning.pickle").exists():
    things = pickle.loads((folder / "planning.pickle").read_bytes())
    simulator, states = things["simulator"], things["states"]
    step = simulator.observe(states)
    simulator.step(states, things["agent"].act(step.observations, step.masks, range(2)))
    found["state_keys"] = simulator.keys(states).tolist()
print(json.dumps(found))
"""
needs_released = pytest.mark.skipif(
    not RELEASED, reason="SOLITAIRE_RELEASED does not name a folder of released files"
)


@needs_released
@pytest.mark.parametrize("release", RELEASES)
def test_the_pickles_of_a_release_continue_in_a_new_process(release):
    expected = json.loads((RELEASED / release / "expected.json").read_text())
    found = json.loads(run_python(UNPICKLE.format(folder=str(RELEASED / release))))
    keys = expected.keys() & {"game", "env_first_allowed_actions", "env_game_after_them", "state_keys"}
    assert {key: found[key] for key in keys} == {key: expected[key] for key in keys}


@needs_released
def test_sb3_loads_the_models_of_every_release_in_a_new_process():
    code = f"""
import pathlib, sb3_contrib, stable_baselines3
folder = pathlib.Path({str(RELEASED)!r})
models = [sb3_contrib.MaskablePPO.load(folder / release / "run/model.zip") for release in {RELEASES}]
print(*(model.policy.features for model in models))
print(type(stable_baselines3.PPO.load(folder / "1.2.0/menu.zip").policy).__name__)
"""
    assert run_python(code).split() == ["basic", "extended", "extended", "MenuPolicy"]


@needs_released
@pytest.mark.parametrize("release", RELEASES)
def test_the_results_and_the_run_of_a_release_play_as_recorded(release):
    saved = shutil.copytree(RELEASED / release, Path("saved"))
    expected = json.loads((saved / "expected.json").read_text())
    audit = check_results(saved / "greedy.jsonl.gz")
    assert (audit.faults, audit.evaluation.wins) == ([], expected["greedy_wins_of_12"])
    for key, agent in {"run_wins_of_20": saved / "run", "zip_wins_of_20": saved / "run/model.zip"}.items():
        assert evaluate_agent("imperial-guards", agent, deals=20).wins == expected[key]
    steps = json.loads((saved / "run/curve.json").read_text())["points"][-1]["steps"]
    train_agent("imperial-guards", out=saved / "run", resume=True, steps=steps + 1)
    assert json.loads((saved / "run/curve.json").read_text())["points"][-1]["steps"] > steps


@needs_released
@pytest.mark.parametrize("release", ["1.1.0", "1.2.0"])
def test_the_value_of_a_release_plays_as_recorded(release):
    saved = shutil.copytree(RELEASED / release, Path("saved"))
    expected = json.loads((saved / "expected.json").read_text())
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
    expected = {"features": "basic", "patience": 0, "menu_size": 32, "optimiser": "adam", "boost_steps": 0}
    expected |= stored[stored["algorithm"]]
    assert section == {key: expected[key] for key in section}


def test_unpickled_objects_continue_as_they_did_in_their_release():
    folder = DATA / "formats-1"
    found = run_python(f"import runpy; runpy.run_path({str(folder / 'pickles.py')!r})['go_on']()")
    assert json.loads(found) == json.loads((folder / "pickles.json").read_text())
