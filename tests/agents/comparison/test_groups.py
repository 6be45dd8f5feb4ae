"""Seed groups: one method, trained several times."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from gymnasium.wrappers import RecordEpisodeStatistics
from support import TINY, read_lines

from solitaire_agents import compare_agents, evaluate_agent, train_agent
from solitaire_agents.results.bootstrap import group_interval
from solitaire_env import Rules

SHORT = Rules.of("titan", ranks=6)
evaluate = partial(
    evaluate_agent, SHORT, deals=40, max_episode_steps=150, env_options={"observation": "menu"}
)


@pytest.fixture
def seeds():
    return [evaluate("random", seed=seed, out=f"seed{seed}.jsonl") for seed in range(3)]


def test_a_list_is_a_group_in_the_table_the_json_and_the_plot(seeds):
    comparison = compare_agents(None, {"base": "greedy", "mi|ne": [seeds[0], "seed1.jsonl", seeds[2]]})
    figures = comparison.to_dict()
    wins = np.array([seed.won for seed in seeds])
    [group] = figures["seed_groups"]
    [pair] = figures["group_pairs"]
    assert group["agents"] == ["mi|ne/0", "mi|ne/1", "mi|ne/2"] == list(comparison.results)[1:]
    assert (group["name"], group["ci95"]) == ("mi|ne", group_interval(wins))
    assert 0.1 < group["mean"] == pytest.approx(wins.mean()) != 1
    gap = comparison.difference("mi|ne", "base")
    assert gap.difference == pytest.approx(wins.mean() - comparison.results["base"].win_rate)
    assert pair == {"agent": "mi|ne", "baseline": "base", "difference": gap.difference, "ci95": gap.ci95}
    assert len(figures["pairs"]) == 6
    row = "3 {:.1%} {:.1%} to {:.1%} {:+.1%} {:+.1%} to {:+.1%}".format(
        group["mean"], *group["ci95"], gap.difference, *gap.ci95
    )
    assert f"mi|ne {row}" in " ".join(str(comparison).split())
    assert r"| mi\|ne | 3 |" in comparison.to_markdown()
    [axes] = comparison.plot().axes
    assert [label.get_text() for label in axes.get_yticklabels()] == ["base", "mi|ne"]
    assert tuple(axes.lines[2].get_xdata()) == group["ci95"]


def test_a_group_of_one_is_a_plain_agent(seeds):
    comparison = compare_agents(None, {"mine": seeds[:1], "other": seeds[1]})
    assert (list(comparison.results), comparison.to_dict()["seed_groups"]) == (["mine", "other"], [])


def test_unnamed_groups_get_distinct_names(seeds):
    groups = compare_agents(None, [seeds[:2], seeds[1:]]).to_dict()["seed_groups"]
    assert [group["agents"] for group in groups] == [["random", "random'"], ["random''", "random'''"]]
    assert groups[0]["name"] != groups[1]["name"]


@pytest.mark.parametrize("is_file", [False, True])
def test_a_duplicated_seed_is_noted_and_counts_once(seeds, is_file):
    figures = compare_agents(None, {"mine": [*seeds, "seed1.jsonl" if is_file else seeds[1]]}).to_dict()
    assert figures["seed_groups"] == compare_agents(None, {"mine": seeds}).to_dict()["seed_groups"]
    notes = figures["notes"]
    assert [note[:33] for note in notes if "every deal" in note] == ["mine/3 has the results of mine/1 "]


@pytest.mark.parametrize("group", [[], [["random"]]])
def test_an_empty_or_nested_group_is_refused(group):
    with pytest.raises(ValueError, match="mine must be a flat list"):
        compare_agents(SHORT, {"mine": group})


@pytest.mark.parametrize("word", ["mine=seed0.jsonl,seed1.jsonl,seed2.jsonl", "mine=seed*.jsonl"])
def test_the_command_line_groups_files(solitaire, seeds, word):
    Path("lr=0.1.jsonl").write_bytes(Path("seed0.jsonl").read_bytes())
    figures = json.loads(solitaire(f"compare {word} base=greedy lr=0.1.jsonl --json").out)
    assert figures["seed_groups"][0]["agents"] == [f"mine/seed{seed}.jsonl" for seed in range(3)]
    assert [pair["agent"] for pair in figures["group_pairs"]] == ["base", "lr=0.1.jsonl"]


def train(out, seed, settings=None, **arguments):
    return train_agent(SHORT, steps=512, seed=seed, overrides=TINY | (settings or {}), out=out, **arguments)


def grouped(agents):
    groups = compare_agents(None, agents, deals=2, max_episode_steps=9).to_dict()["seed_groups"]
    return [group["agents"] for group in groups]


def store(run, out, **arguments):
    return evaluate_agent(SHORT, run, **{"deals": 2, "max_episode_steps": 9, "out": out} | arguments)


@pytest.mark.slow
def test_an_unfinished_seed_is_noted_until_it_is_finished():
    runs = [train("a", 0), train("b", 1, callback=lambda _: False)]
    store("b", "b.jsonl")
    note = "mine/{} is unfinished: it had trained for 50% of its run, and still counts in the mean of mine."
    for name in ("b", "b.jsonl", "b/last.safetensors"):
        comparison = compare_agents(None, {"mine": ["a", name]}, deals=2, max_episode_steps=9)
        assert note.format(name) in comparison.to_dict()["notes"]
    train("b", 1, resume=True)
    assert "unfinished" not in str(compare_agents(None, runs, deals=2, max_episode_steps=9))


@pytest.mark.slow
def test_only_settings_that_change_the_method_split_a_group():
    train("a", 0)
    train("b", 1, callback=lambda _: False)
    train("b", 1, {"threads": 2, "device": "cpu:0", "checkpoint_seconds": 1}, resume=True)
    train("c", 2, {"rules.ranks": SHORT.ranks})
    train("d", 3, {"ppo.gamma": 0.5})
    assert grouped(["a", "b", "c", "d"]) == [["a", "b", "c"]]
    assert grouped(["a", store("b", None, wrap=RecordEpisodeStatistics)]) == []


@pytest.mark.slow
def test_result_files_of_earlier_releases_group_with_one_another_and_resume():
    for seed, name in enumerate("ab"):
        store(train(name, seed), f"{name}.jsonl")
        header, *games = read_lines(f"{name}.jsonl")
        del header["details"]["method"]
        header["details"]["config"] = "7cf38422174efa65"
        Path(f"{name}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in [header, *games]))
    assert grouped(["a.jsonl", "b.jsonl"]) == [["a.jsonl", "b.jsonl"]]
    assert store(Path("a"), "a.jsonl", deals=3, resume=True).deals == 3
