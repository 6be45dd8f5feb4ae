"""Comparing the folder of a sweep: its labels, its rules, its learning curves and its kept games."""

import dataclasses
import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from support import DATA

from solitaire_agents import check_results, compare_agents, evaluate_agent
from solitaire_agents.storage.config import load_config
from solitaire_agents.storage.runs import write_config
from solitaire_agents.storage.weights import load_weights
from solitaire_env import Rules

compare = partial(compare_agents, deals=3, split="validation", max_episode_steps=9)


def add_run(folder, seed, settings, curve=(), validations=()):
    """Make a run from a stored one, without training."""
    run = shutil.copytree(DATA / "formats-1" / "run", Path(folder))
    write_config(run, load_config(run / "config.toml", "titan", settings | {"seed": seed}))
    points = [{"steps": steps} | ({} if rate is None else {"win_rate": rate}) for steps, rate in curve]
    points += [{"steps": steps, "validation_win_rate": rate} for steps, rate in validations]
    (run / "curve.json").write_text(json.dumps({"points": points}))


@pytest.fixture
def sweep():
    for name, rate in {"a": 0.001, "b/deeper": [0.002, 0]}.items():
        for seed in (2, 10):
            add_run(f"sweep/{name}/seed-{seed}", seed, {"ppo.learning_rate": rate, "threads": seed})
    return "sweep"


def count_played(report):
    """The number of agents that played. Results that were loaded from a file took no time."""
    return sum(agent["seconds"] is not None for agent in json.loads(report)["agents"])


def test_each_group_is_named_by_the_settings_in_which_it_differs(sweep):
    shutil.copytree("sweep/a/seed-2", "sweep/copy")
    comparison = compare(None, [sweep, "greedy"])
    labels = ["ppo.learning_rate=0.001", "ppo.learning_rate=[0.002,0.0]"]
    groups = {group["name"]: group["agents"] for group in comparison.to_dict()["seed_groups"]}
    assert groups == {label: [f"{label}, seed=2", f"{label}, seed=10"] for label in labels}
    assert comparison.to_dict()["notes"].count("Every agent played with max_episode_steps=9.") == 1
    assert list(comparison.results)[4:] == ["sweep/copy", "greedy"]
    with pytest.raises(ValueError, match="name one of them, such as sweep/a/seed-2"):
        evaluate_agent("titan", sweep)


def test_kept_games_are_played_again_only_if_they_would_differ(sweep, solitaire):
    line = f"compare {sweep} greedy --deals 3 --split validation --max-steps 9 --out games --json"
    first = solitaire(line).out
    assert count_played(first) == 5
    assert [check_results(path).faults for path in Path("games").iterdir()] == [[]] * 5
    second = solitaire(line).out
    assert json.loads(second)["group_pairs"] == json.loads(first)["group_pairs"]
    assert count_played(second) == 0

    add_run("sweep/c", 0, {"ppo.gamma": 0.5})  # This changes every label.
    weights = load_weights("sweep/a/seed-2")
    weights.tensors["scorer.0.weight"] *= -1
    weights.save(Path("sweep/a/seed-2/best.safetensors"))
    third = solitaire(line).out
    assert "ppo.gamma=0.5" in third
    assert count_played(third) == 2
    assert count_played(solitaire(f"{line} --max-steps 8").out) == 6


def test_a_groups_curve_is_the_mean_of_its_seeds_within_students_interval():
    add_run("runs/seed-0", 0, {}, [(10, None), (20, 0.40), (30, None), (60, 0.48)])
    add_run("runs/seed-1", 1, {}, [(10, 0.40), (20, 0.42), (40, 0.46)])
    add_run("other", 0, {"ppo.gamma": 0.5}, [(10, None)])
    rates, curves = compare(None, ["runs", "other"]).plot().axes
    assert [label.get_text() for label in rates.get_yticklabels()] == ["runs", "other"]
    [mean] = [line.get_xydata() for line in curves.lines if len(line.get_xdata()) > 1]
    np.testing.assert_allclose(mean[[0, -1]], [[20, 0.41], [40, 0.45]])
    band = curves.collections[0].get_paths()[0].vertices
    assert (band[:, 1].min(), band[:, 1].max()) == pytest.approx((0.41 - 0.12706, 0.45 + 0.12706), abs=1e-4)


def test_validations_are_averaged_only_at_the_same_step():
    add_run("runs/seed-0", 0, {}, validations=[(20, 0.2), (40, 0.4)])
    add_run("runs/seed-1", 1, {}, validations=[(4, 0.0), (8, 0.1), (40, 0.5)])
    _, curves = compare(None, ["runs"]).plot().axes
    drawn = {line.get_marker(): line.get_xydata().tolist() for line in curves.lines if len(line.get_xdata())}
    assert drawn == {"o": [[40, 0.45]], "x": [[20, 0.2], [4, 0.0], [8, 0.1]]}


def test_a_seed_that_never_started_is_left_out_with_a_note(sweep):
    expected = compare(None, [sweep]).to_dict()
    for folder in ("sweep/a/seed-3", "sweep/c/seed-0"):
        add_run(folder, 3, {"ppo.learning_rate": 0.001})
        for checkpoint in Path(folder).glob("*.safetensors"):
            checkpoint.unlink()
    found = compare(None, [sweep]).to_dict()
    assert found["seed_groups"] == expected["seed_groups"]
    assert "sweep/a/seed-3 is left out, because its training has saved no checkpoint." in found["notes"]
    assert len(compare(None, {"a": ["sweep/a"]}).results) == 2
    with pytest.raises(ValueError, match="no run in sweep/c has a checkpoint yet"):
        compare(None, ["sweep/c"])


def test_runs_of_different_rules_are_compared_only_on_rules_that_are_named():
    for ranks in (7, 13):
        add_run(f"sweep/{ranks}", 0, {})
    metadata = json.loads(Path("sweep/7/run.json").read_text())
    metadata["rules"]["ranks"] = 7
    Path("sweep/7/run.json").write_text(json.dumps(metadata))
    short_weights = dataclasses.replace(load_weights("sweep/7"), rules=Rules(ranks=7))
    short_weights.save(Path("short.safetensors"))
    for agents in (["sweep"], ["sweep/13", "short.safetensors"]):
        with pytest.raises(ValueError, match=r"different rules: .*titan ranks=7.* name the variant"):
            compare(None, agents)
    comparison = compare("titan", ["sweep"])
    assert list(comparison.results) == ["trained with rules.ranks=7", "trained with rules.ranks=13"]
    assert "ranks=7 was trained on titan ranks=7, and played titan." in str(comparison)


def test_the_hash_of_a_users_code_names_a_run_only_if_no_setting_does():
    for name, gamma, code in (("a", 0.5, "first"), ("b", 0.5, "second"), ("c", 0.9, "third")):
        add_run(f"sweep/{name}", 0, {"ppo.gamma": gamma})
        path = Path(f"sweep/{name}/run.json")
        path.write_text(json.dumps(json.loads(path.read_text()) | {"code": {"loss": code}}))
    labels = ["ppo.gamma=0.5, code.loss=first", "ppo.gamma=0.5, code.loss=second", "ppo.gamma=0.9"]
    assert list(compare(None, ["sweep"]).results) == labels
