"""Files that earlier releases saved, including pickles and models, still load."""

import json
import runpy
import tomllib

import pytest
from released import RELEASES, continue_pickles, recorded, unpack
from support import DATA, ROOT, run_python

from solitaire_agents import check_results, evaluate_agent, load_puzzles, rescore_answers, train_agent
from solitaire_agents.storage.config import load_config
from solitaire_agents.storage.runs import training_details

PICKLED = {
    "game",
    "env_first_allowed_actions",
    "env_game_after_them",
    "state_keys",
    "tensor_env_moves_after_action_0",
}
BEFORE_THE_SETTING_EXISTED = {
    "features": "basic",
    "patience": 0,
    "menu_size": 32,
    "optimiser": "adam",
    "boost_steps": 0,
    "policy_options": {},
    "loss": "",
    "wrap_envs": "",
    "log_barrier": [0, 0],
    "step_cost": 0,
}
METHODS = {  # Release 2.0.0 computed these.
    ("1.0.0", "run"): "1f3854609aa35780",
    ("1.1.0", "run"): "da02e038dc3a0161",
    ("1.2.0", "value-run"): "17cfff5919f60752",
    ("2.0.0", "mlp-run"): "f88ceff1bc294046",
    ("2.0.0", "run"): "4aa4a339168c3839",
}


def since(first):
    return RELEASES[RELEASES.index(first) :]


RUNS = [
    *((release, "run", "imperial-guards") for release in RELEASES),
    *((release, "value-run", "titan") for release in since("1.1.0")),
    *((release, "mlp-run", "imperial-guards") for release in since("2.0.0")),
]


def recorded_for_pickles(folder):
    return {key: value for key, value in recorded(folder).items() if key in PICKLED}


def lengths(evaluation):
    return [game["length"] for game in evaluation.records()]


def trained_steps(run):
    return json.loads((run / "curve.json").read_text())["points"][-1]["steps"]


@pytest.mark.parametrize("release", RELEASES)
def test_the_pickles_of_a_release_continue_as_recorded(release):
    saved = unpack(release)
    assert continue_pickles(saved).items() >= recorded_for_pickles(saved).items()


@pytest.mark.slow
@pytest.mark.parametrize("release", RELEASES)
def test_the_pickles_of_a_release_continue_in_a_new_process(release):
    saved = unpack(release)
    code = f"""
import json, pathlib, released
print(json.dumps(released.continue_pickles(pathlib.Path({str(saved)!r}))))
"""
    found = json.loads(run_python(code, cwd=ROOT / "tests"))
    assert found.items() >= recorded_for_pickles(saved).items()


@pytest.mark.slow
def test_sb3_loads_the_models_of_every_release_in_a_new_process():
    for release in RELEASES:
        unpack(release)
    code = f"""
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
print(*(MaskablePPO.load(release + "/run/model.zip").policy.features for release in {RELEASES}))
print(*(type(PPO.load(release + "/menu.zip").policy).__name__ for release in {since("1.2.0")}))
print(type(MaskablePPO.load("2.0.0/mlp-run/model.zip").policy).__name__)
"""
    features, menu_policies, mlp_policy = run_python(code).splitlines()
    assert features.split() == ["basic"] + ["extended"] * len(since("1.1.0"))
    assert menu_policies.split() == ["MenuPolicy"] * len(since("1.2.0"))
    assert mlp_policy == "MaskableActorCriticPolicy"


@pytest.mark.parametrize("release", RELEASES)
def test_the_results_of_a_release_replay_as_recorded(release):
    saved = unpack(release)
    audit = check_results(saved / "greedy.jsonl.gz")
    assert (audit.faults, audit.evaluation.wins) == ([], recorded(saved)["greedy_wins_of_12"])


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize(
    ("agent", "key"),
    [("run", "run_wins_of_20"), pytest.param("run/model.zip", "zip_wins_of_20", marks=pytest.mark.slow)],
)
def test_the_policy_of_a_release_plays_as_recorded(release, agent, key):
    saved = unpack(release)
    assert evaluate_agent("imperial-guards", saved / agent, deals=20).wins == recorded(saved)[key]


@pytest.mark.parametrize("release", since("1.1.0"))
def test_the_value_of_a_release_plays_as_recorded(release):
    saved = unpack(release)
    result = evaluate_agent("titan", saved / "value-run", deals=5, nodes=4000)
    assert lengths(result) == recorded(saved)["value_run_lengths"]


@pytest.mark.parametrize("release", since("1.2.0"))
def test_the_menu_model_of_a_release_plays_as_recorded(release):
    saved = unpack(release)
    result = evaluate_agent("titan", saved / "menu.zip", deals=5, max_episode_steps=300)
    assert lengths(result) == recorded(saved)["menu_zip_lengths"]


@pytest.mark.parametrize("release", since("2.0.0"))
@pytest.mark.parametrize("agent", ["mlp-run", "mlp-run/model.zip"])
def test_the_mlp_of_a_release_plays_as_recorded(release, agent):
    saved = unpack(release)
    result = evaluate_agent("imperial-guards", saved / agent, deals=5, max_episode_steps=300)
    assert lengths(result) == recorded(saved)["mlp_run_lengths"]


@pytest.mark.parametrize("release", since("2.0.0"))
def test_the_puzzles_and_answers_of_a_release_keep_their_scores(release):
    saved = unpack(release)
    puzzles = load_puzzles(saved / "puzzles.jsonl")
    assert [puzzle.score(puzzle.best.moves) for puzzle in puzzles] == [1, 1, 1]
    result = rescore_answers(saved / "answers.jsonl")
    assert result.mean_score == pytest.approx(recorded(saved)["answers_mean_score"])


@pytest.mark.slow
@pytest.mark.parametrize(("release", "name", "variant"), RUNS)
def test_a_run_of_a_release_resumes(release, name, variant):
    run = unpack(release) / name
    steps = trained_steps(run)
    train_agent(variant, out=run, resume=True, steps=steps + 1)
    assert trained_steps(run) > steps


@pytest.mark.parametrize(("release", "name"), METHODS)
def test_a_run_of_a_release_keeps_the_method_that_its_result_files_record(release, name):
    assert training_details(unpack(release) / name)["method"] == METHODS[release, name]


def test_a_new_run_with_the_settings_of_a_released_one_is_another_seed_of_it():
    old = unpack("2.0.0") / "run"
    new = train_agent("imperial-guards", config=old / "config.toml", seed=99, callback=lambda _: False)
    assert training_details(new)["method"] == METHODS["2.0.0", "run"]


@pytest.mark.parametrize(("release", "name", "variant"), RUNS)
def test_the_config_of_a_run_takes_nothing_from_todays_defaults(release, name, variant):
    path = unpack(release) / name / "config.toml"
    stored = tomllib.loads(path.read_text())
    section = load_config(path, variant, {}).model_dump(mode="json")[stored["algorithm"]]
    expected = BEFORE_THE_SETTING_EXISTED | stored[stored["algorithm"]]
    assert section == {key: expected[key] for key in section}


@pytest.mark.slow
def test_unpickled_objects_continue_as_they_did_in_their_release():
    folder = DATA / "formats-1"
    found = run_python(f"import runpy; runpy.run_path({str(folder / 'pickles.py')!r})['go_on']()")
    assert json.loads(found) == json.loads((folder / "pickles.json").read_text())


def test_the_envs_and_reports_that_release_2_pickled_give_what_they_gave_then():
    folder = DATA / "formats-4"
    found = runpy.run_path(str(folder / "pickles.py"))["go_on"]()
    assert found == json.loads((folder / "pickles.json").read_text())
