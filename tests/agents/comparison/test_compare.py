"""Comparing agents and result files on the same deals."""

from pathlib import Path

import pytest
from support import read_lines, write_lines

from solitaire_agents import compare_agents, evaluate_agent
from solitaire_env import Rules

SHORT = Rules.of("titan", ranks=7)


def test_agents_play_the_deals_of_the_result_files_in_the_comparison():
    options = {"deals": 20, "first_deal": 50, "max_episode_steps": 150}
    saved = evaluate_agent(SHORT, "random", env_options={"allow_repeats": True}, out="a.jsonl", **options)
    comparison = compare_agents(None, ["a.jsonl", "greedy"], max_episode_steps=150)
    greedy = evaluate_agent(SHORT, "greedy", **options)
    assert comparison.results["greedy"].won.tolist() == greedy.won.tolist()
    assert comparison.to_dict()["pairs"][0]["difference"] == pytest.approx(greedy.win_rate - saved.win_rate)
    assert "other env options than a.jsonl: allow_repeats=False" in str(comparison)


@pytest.mark.parametrize(
    ("rules", "first_deal", "cause"),
    [(SHORT, 1, "different deals"), (Rules.of(SHORT, deal_when="stuck"), 0, "different rules")],
)
def test_results_of_other_deals_or_rules_are_refused(rules, first_deal, cause):
    results = [
        evaluate_agent(SHORT, "random", deals=5),
        evaluate_agent(rules, "random", deals=5, first_deal=first_deal),
    ]
    with pytest.raises(ValueError, match=cause):
        compare_agents(None, results)


def test_names_are_escaped_in_tables_and_plots():
    comparison = compare_agents(SHORT, {"a|b*\n[red]": "random", r"$\bad$": "greedy"}, deals=5)
    assert r"| a\|b\*\\n\[red\] |" in comparison.to_markdown()
    assert r"a|b*\n[red]" in str(comparison)
    figure = comparison.plot("plot.png")
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == [r"a|b*\n[red]", r"$\bad$"]
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("deals", [30, list(range(30, 0, -1))])
def test_games_are_paired_by_deal_in_whatever_order_a_file_has_them(deals):
    for name, seed in (("a", 0), ("b", 1)):
        evaluate_agent(SHORT, "random", deals=deals, seed=seed, env_options={"observation": "menu"}, out=name)
    evaluate_agent(SHORT, "greedy", deals=deals, max_episode_steps=100, out="greedy")
    agents = {"greedy": "./greedy", "a": "a", "group": ["a", "b"]}
    expected = compare_agents(None, agents).to_dict()
    for name in ("greedy", "b"):
        header, *games = read_lines(name)
        write_lines(name, [header, *sorted(games, key=lambda game: game["outcome"])])
    found = compare_agents(None, agents).to_dict()
    assert 0 < expected["pairs"][0]["only_baseline_won"] < 30
    assert (found["pairs"], found["seed_groups"]) == (expected["pairs"], expected["seed_groups"])
    assert found["group_pairs"][0]["ci95"] == pytest.approx(expected["group_pairs"][0]["ci95"])


@pytest.mark.slow
def test_results_that_are_adjusted_for_luck_are_paired_by_deal():
    evaluate_agent(SHORT, "greedy", deals=24, max_episode_steps=100, out="a")
    header, *games = read_lines("a")
    write_lines("b", [header, *games[::-1]])
    gap = compare_agents(None, ["a", "b"], adjust_for_luck=True).adjusted_difference("b", "a")
    same = compare_agents(None, ["a", "a"], adjust_for_luck=True).adjusted_difference("a'", "a")
    assert gap.ci95 == pytest.approx(same.ci95)
