"""Comparisons that are adjusted for luck."""

import json
from pathlib import Path

import numpy as np
import pytest
from reviews import QUICK, play

from solitaire_agents import analyse_results, compare_agents


@pytest.mark.slow
def test_a_comparison_adjusts_agents_files_and_seed_groups():
    stored = [play(f"{seed}.jsonl", "random", deals=22, seed=seed) for seed in range(2)]
    agents = {"greedy": "greedy", "search": "search", "random": [stored[0], "1.jsonl"]}
    plain, adjusted = (
        compare_agents(QUICK, agents, nodes=300, max_episode_steps=300, adjust_for_luck=flag)
        for flag in (False, True)
    )
    assert str(adjusted).startswith(str(plain).split("\nrandom/")[0])
    assert "adjusted for luck" in adjusted.to_markdown()
    play("greedy.jsonl", deals=22)
    assert adjusted.analyses["greedy"].records() == analyse_results("greedy.jsonl").records()
    figures = json.loads(json.dumps(adjusted.to_dict(), allow_nan=False))
    greedy, search, *seeds = (agent["adjusted_win_rate"] for agent in figures["agents"])
    assert greedy != figures["agents"][0]["win_rate"]
    assert figures["pairs"][0]["adjusted_difference"] == pytest.approx(search - greedy)
    assert figures["seed_groups"][0]["adjusted_mean"] == pytest.approx(np.mean(seeds))
    low, high = figures["group_pairs"][0]["adjusted_ci95"]
    assert low < np.mean(seeds) - greedy < high


def test_a_comparison_reports_what_it_cannot_adjust(solitaire):
    with pytest.raises(ValueError, match="needs the moves of greedy"):
        compare_agents(QUICK, [play(None), "random"], adjust_for_luck=True)
    replaced = play("games")
    play("games", "random", overwrite=True)
    with pytest.raises(ValueError, match="no longer holds the games of greedy"):
        compare_agents(QUICK, [replaced], adjust_for_luck=True)
    Path("short.toml").write_text("ranks = 5")
    out = solitaire(
        "compare titan greedy random --rules short.toml --deal-list 1000003,1000001 --adjust-for-luck"
    ).out
    assert "withheld" in out
    assert "random has no adjusted rate, because the deals were chosen" in out
