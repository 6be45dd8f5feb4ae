"""Comparing the folder of a sweep: its labels, its learning curves and its kept games."""

import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from support import DATA

from solitaire_agents import check_results, compare_agents, evaluate_agent
from solitaire_agents.evaluation import conditions
from solitaire_agents.storage.config import load_config
from solitaire_agents.storage.runs import write_config
from solitaire_agents.storage.weights import load_weights
from solitaire_env import split_board

compare = partial(compare_agents, deals=3, split="validation", max_episode_steps=9)


def add_run(folder, seed, settings, curve=()):
    """Make a run from a stored one, without training."""
    run = shutil.copytree(DATA / "formats-1" / "run", Path(folder))
    write_config(run, load_config(run / "config.toml", "titan", settings | {"seed": seed}))
    points = [{"steps": steps} | ({} if rate is None else {"win_rate": rate}) for steps, rate in curve]
    (run / "curve.json").write_text(json.dumps({"points": points}))


@pytest.fixture
def sweep():
    for name, rate in {"a": 0.001, "b/deeper": [0.002, 0]}.items():
        for seed in (2, 10):
            add_run(f"sweep/{name}/seed-{seed}", seed, {"ppo.learning_rate": rate, "threads": seed})
    return "sweep"


@pytest.fixture
def played(monkeypatch):
    """The number of games in each batch that is played."""
    batches = []
    finish_games = conditions.finish_games

    def counted(env, agent, deals, *rest, **keywords):
        batches.append(len(deals))
        return finish_games(env, agent, deals, *rest, **keywords)

    monkeypatch.setattr(conditions, "finish_games", counted)
    return batches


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


def test_kept_games_are_played_again_only_if_they_would_differ(sweep, played, solitaire):
    line = f"compare {sweep} greedy --deals 3 --split validation --max-steps 9 --out games --json"
    first = json.loads(solitaire(line).out)
    assert sum(played) == 5 * 3
    assert [check_results(path).faults for path in Path("games").iterdir()] == [[]] * 5
    assert json.loads(solitaire(line).out)["group_pairs"] == first["group_pairs"]
    assert sum(played) == 5 * 3

    add_run("sweep/c", 0, {"ppo.gamma": 0.5})  # This changes every label.
    weights = load_weights("sweep/a/seed-2")
    weights.tensors["scorer.0.weight"] *= -1
    weights.save(Path("sweep/a/seed-2/best.safetensors"))
    assert "ppo.gamma=0.5" in solitaire(line).out
    assert sum(played) == 7 * 3
    solitaire(f"{line} --max-steps 8")
    assert sum(played) == 13 * 3


def test_the_kept_games_of_a_function_belong_to_that_function():
    agents = [
        lambda _, masks: masks.argmax(axis=1),
        lambda _, masks: [mask.nonzero()[0][-1] for mask in masks],
    ]
    for _ in range(2):
        results = compare("titan", agents, max_episode_steps=30, out="games").results.values()
        assert [result.records() for result in results] == [
            result.records() for result in compare("titan", agents, max_episode_steps=30).results.values()
        ]
    with pytest.raises(ValueError, match="plays its first games differently"):
        compare("titan", agents[::-1], max_episode_steps=30, out="games")


def test_the_kept_games_of_a_search_belong_to_its_value_function():
    search = partial(compare, "titan", ["search"], nodes=200, out="games")
    search(value=lambda boards: split_board(boards).heights[:, 0])
    with pytest.raises(ValueError, match="plays its first games differently"):
        search(value=lambda boards: -1.0 * split_board(boards).heights[:, 0])


def test_a_name_cannot_lead_out_of_the_folder():
    compare("titan", {"../a/b\n": "random"}, out="games")
    assert [path.name[:4] for path in Path().rglob("*.gz")] == ["a_b-"]
    assert [path.name for path in Path().iterdir()] == ["games"]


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
