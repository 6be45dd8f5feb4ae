"""Statistics, comparisons and exports."""

from pathlib import Path

import minari
import numpy as np
import pytest
from support import read_lines

from solitaire_agents import compare_agents, evaluate_agent, export_results, solve_deals
from solitaire_agents.results.differences import paired_difference
from solitaire_agents.results.intervals import wilson
from solitaire_env import Rules

SHORT = Rules.of("titan", ranks=7)


def test_the_wilson_interval_solves_its_defining_equation():
    for limit in wilson(81, 263):
        assert abs(81 / 263 - limit) == pytest.approx(1.959964 * np.sqrt(limit * (1 - limit) / 263))
    assert wilson(0, 20) == pytest.approx((0, 1.959964**2 / (20 + 1.959964**2)))


def test_mcnemars_test_is_the_exact_binomial_one():
    agent, baseline = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [36, 9, 1, 4], axis=1).astype(bool)
    paired = paired_difference(agent, baseline)
    assert (paired.difference, paired.only_agent_won, paired.only_baseline_won) == (8 / 50, 9, 1)
    assert paired.mcnemar_p == pytest.approx(2 * (1 + 10) / 2**10)
    assert paired_difference(agent, agent).mcnemar_p == 1


def test_the_paired_interval_has_95_percent_coverage():
    cells = np.random.default_rng(0).choice(4, size=(600, 200), p=[0.4, 0.15, 0.05, 0.4])
    intervals = [paired_difference(row < 2, row % 2 == 0).ci95 for row in cells]
    assert 0.93 <= np.mean([low <= 0.1 <= high for low, high in intervals]) <= 0.975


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


@pytest.mark.parametrize("solver", [False, True])
def test_an_export_loads_with_minari_and_replays_in_its_env(solver):
    if solver:
        solve_deals(SHORT, nodes=20_000, deals=4, out="games.jsonl")
    else:
        evaluate_agent(SHORT, "greedy", deals=4, max_episode_steps=90, out="games.jsonl")
    export_results("games.jsonl", "solitaire/games-v0", whole_games=True, allow_test_deals=True)
    dataset = minari.load_dataset("solitaire/games-v0")
    env = dataset.recover_environment()
    games = [game for game in read_lines("games.jsonl")[1:] if game["moves"]]
    assert games
    for episode, game in zip(dataset, games, strict=True):
        assert [str(env.unwrapped.moves[action]) for action in episode.actions] == game["moves"]
        assert episode.infos["action_mask"][np.arange(len(episode)), episode.actions].all()
        assert episode.truncations[-1] == (game["outcome"] == "truncated") != episode.terminations[-1]
        first, _ = env.reset(options={"deal": game["deal"]})
        assert np.array_equal(
            episode.observations, [first] + [env.step(action)[0] for action in episode.actions]
        )
    with pytest.raises(FileExistsError):
        export_results("games.jsonl", "solitaire/games-v0", allow_test_deals=True)
