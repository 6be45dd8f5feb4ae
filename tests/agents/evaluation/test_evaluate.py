"""Evaluating: agents of every kind, workers, and result files."""

import gzip
import shutil
import subprocess
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from support import DATA, SOLITAIRE, read_lines

from solitaire_agents import Agent, AgentError, compare_agents, evaluate_agent, load_results, solve_deals
from solitaire_env import Rules

SHORT = Rules.of("titan", ranks=7)
evaluate = partial(evaluate_agent, SHORT, deals=6, max_episode_steps=25)


def first_allowed(observations, masks):
    return masks.argmax(axis=-1)


class OnDevice:
    """Stands in for a tensor on a GPU."""

    def __init__(self, array):
        self.cpu = lambda: array
        self.detach = lambda: self

    def __array__(self, *_, **__):
        raise TypeError("use Tensor.cpu() first")


def test_the_report_agrees_with_the_games():
    result = evaluate_agent("titan", "greedy", deals=60, max_episode_steps=220, out="games.jsonl")
    header, *games = read_lines("games.jsonl")
    assert [game["deal"] for game in games] == list(range(60))
    assert result.outcomes == {
        name: sum(game["outcome"] == name for game in games)
        for name in ("won", "lost", "stalled", "truncated")
    }
    assert result.won.tolist() == [game["foundation_cards"] == 104 for game in games]
    assert result.mean_moves == np.mean([len(game["moves"]) for game in games])
    assert result.mean_foundation_cards == np.mean([game["foundation_cards"] for game in games])
    assert {len(game["moves"]) for game in games if game["outcome"] == "truncated"} == {220}
    assert (header["format"], header["agent"], header["max_episode_steps"]) == (
        "solitaire-results/1",
        "greedy",
        220,
    )
    assert load_results("games.jsonl").to_dict() == result.to_dict() | {"seconds": None}


def test_the_splits_do_not_overlap():
    evaluate_agent("titan", "random", deals=1, split="validation", out="games.jsonl")
    assert read_lines("games.jsonl")[1]["deal"] == 1_000_000
    with pytest.raises(ValueError, match="do not fit in test deals"):
        evaluate_agent("titan", "random", deals=2, first_deal=999_999, split="test")


def test_a_function_may_be_batched_or_for_one_game_or_a_class():
    started = []

    class First(Agent):
        def start(self, game, seed):
            started.append(game)

        def act(self, observations, masks, games):
            assert set(games) <= set(started)
            return masks.argmax(axis=1)

    evaluate(first_allowed, out="a.jsonl")
    evaluate(lambda _, mask: int(mask.argmax()), batched=False, out="b.jsonl")
    evaluate(First, out="c.jsonl")
    assert read_lines("a.jsonl")[1:] == read_lines("b.jsonl")[1:] == read_lines("c.jsonl")[1:]
    assert started == list(range(6))


@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        (
            lambda _, masks: masks.argmin(axis=1),
            r"illegal action 0 in deal 0 \(cannot play t0>t1:1.*t0: 3D AH 5D; ",
        ),
        (lambda _, masks: masks.argmax(axis=1) - 9999, "in deal 0 .there is no such action"),
        (lambda _, masks: masks.argmax(), "batched=False"),
        (lambda _, masks: masks.argmax(axis=1) * 1.0, "float64"),
        (lambda _, masks: masks.argmax(axis=1) * np.nan, "nan"),
        (lambda _, masks: ["deal"] * 2, "the str 'deal' for a game; an action is an integer"),
        (lambda _, masks: masks, "the ndarray array.* for a game; an action is an integer"),
        (lambda _, masks: None, "returned None"),
        (lambda _, masks: [1, [2, 3]], r"the list \[2, 3\] for a game"),
        (lambda _, masks: (masks.argmax(axis=1), (masks, masks)), "a tuple of 2 items.* a recurrent state"),
        (lambda _, masks: (masks.argmax(axis=1), np.zeros(2), np.zeros(2)), "a tuple of 3 items"),
        (lambda _, masks: [(mask.argmax(), 0.5) for mask in masks], "returned the tuple"),
        (lambda _, masks: masks.fill(1) or np.zeros(2, int), "illegal action 0"),
        (lambda _, masks: 1 / 0, r"ZeroDivisionError.*test_evaluate.py, line"),
    ],
)
def test_an_invalid_action_is_reported_and_never_corrected(agent, cause):
    with pytest.raises(AgentError, match=cause):
        evaluate_agent("titan", agent, deals=2, out="games.jsonl")
    assert not Path("games.jsonl").exists()


@pytest.mark.parametrize(
    ("agent", "batched"),
    [
        (lambda _, masks: (masks.argmax(axis=1), None), True),
        (lambda _, masks: masks.argmax(axis=1)[:, None], True),
        (lambda _, masks: tuple(masks.argmax(axis=1)), True),
        (lambda _, masks: map(np.argmax, masks), True),
        (lambda _, mask: (np.array(mask.argmax()), None), False),
        (lambda _, mask: [mask.argmax()], False),
        (lambda _, masks: OnDevice(masks.argmax(axis=1)), True),
        (lambda _, mask: OnDevice(mask.argmax()), False),
    ],
)
def test_actions_may_have_any_usual_form(agent, batched):
    evaluate(first_allowed, deals=2, out="expected")
    for wrap in (None, gym.Wrapper):
        evaluate(agent, batched=batched, wrap=wrap, deals=2, out="found", overwrite=True)
        assert read_lines("found")[1:] == read_lines("expected")[1:]


def test_a_string_names_a_built_in_agent_and_a_path_object_names_a_file():
    with pytest.raises(ValueError, match="there is no file or folder greedy"):
        evaluate_agent("titan", Path("greedy"))
    shutil.copytree(DATA / "formats-1" / "run", "ppo")
    agents = {"name": "ppo", "path": Path("ppo"), "text": "./ppo"}
    results = compare_agents("titan", agents, deals=1, max_episode_steps=2).results
    name, path, text = (result.to_dict()["details"] for result in results.values())
    assert path == text
    assert path["weights"] != name["weights"]
    assert "training_seed" in path
    assert "training_seed" not in name


@pytest.mark.xdist_group("ray")
@pytest.mark.slow
def test_the_tests_ray_cluster_is_on_loopback(ray_address):
    import ray

    assert ray_address.startswith("127.0.0.1:")
    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]


@pytest.mark.xdist_group("ray")
@pytest.mark.usefixtures("running_workers")
@pytest.mark.slow
def test_workers_and_ray_give_the_same_file(ray_address):
    for name, where in {"alone": {}, "cores": {"workers": 2}, "ray": {"ray": ray_address}}.items():
        evaluate_agent("titan", "random", deals=50, max_episode_steps=50, out=f"{name}.jsonl", **where)
        solve_deals(SHORT, nodes=5000, deals=6, out=f"{name}-solved.jsonl", **where)
    line = "evaluate titan --agent random --deals 50 --max-steps 50 --out connected.jsonl"
    subprocess.run([*SOLITAIRE, *line.split(), "--ray", ray_address], check=True)
    assert read_lines("connected.jsonl") == read_lines("alone.jsonl")
    for kind in ("", "-solved"):
        assert (
            read_lines(f"alone{kind}.jsonl")
            == read_lines(f"cores{kind}.jsonl")
            == read_lines(f"ray{kind}.jsonl")
        )
    with pytest.raises(AgentError, match="illegal action"):
        evaluate_agent("titan", lambda _, masks: masks.argmin(axis=1), deals=2, ray=ray_address)


@pytest.mark.parametrize("name", ["games.jsonl", "games.jsonl.gz"])
def test_a_file_truncated_anywhere_resumes_to_the_same_games(name):
    path = Path(name)
    options = {"deals": 40, "batch_size": 7, "max_episode_steps": 25, "out": name}

    def text():
        return gzip.decompress(path.read_bytes()) if name.endswith("gz") else path.read_bytes()

    whole = evaluate_agent("titan", "random", **options)
    data = path.read_bytes()
    expected = text()
    for size in (0, *range(700, len(data), len(data) // 9), len(data) - 1, len(data)):
        path.write_bytes(data[:size])
        assert evaluate_agent("titan", "random", resume=True, **options).outcomes == whole.outcomes
        assert text() == expected


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({}, "exists"),
        ({"resume": True, "seed": 1}, "its details"),
        ({"resume": True, "first_deal": 1}, "its first_deal"),
        ({"resume": True, "deals": 3}, "has deal 3, which is not requested"),
    ],
)
def test_a_result_file_is_not_changed_without_a_valid_resume_or_overwrite(change, cause):
    evaluate_agent("titan", "random", deals=5, out="games.jsonl")
    before = Path("games.jsonl").read_bytes()
    with pytest.raises((ValueError, FileExistsError), match=cause):
        evaluate_agent("titan", "random", **{"deals": 5, "out": "games.jsonl"} | change)
    assert Path("games.jsonl").read_bytes() == before
    assert [path.name for path in Path().iterdir()] == ["games.jsonl"]
