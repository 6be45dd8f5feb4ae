"""The `search` agent: its plans, users' value functions, and the moves of earlier releases."""

import gzip
import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import DATA, board_of, position, read_lines

from solitaire_agents import (
    AgentError,
    afterstates,
    check_results,
    compare_agents,
    evaluate_agent,
    make_agent,
    win_probability,
)
from solitaire_agents.storage.weights import shipped_weights
from solitaire_env import VARIANTS, Game, Rules, Simulator, SolitaireEnv, split_board

SLOT = np.array([0])
SHORT = Rules.of("titan", ranks=8)
FEW = {"deals": 4, "split": "validation", "nodes": 300, "max_episode_steps": 150}
VALUES = """
from solitaire_env import split_board

def cards_up(boards):
    return split_board(boards).foundations.sum(axis=(1, 2)) / 10
"""


def cards_up(boards):
    return split_board(boards).foundations.sum(axis=(1, 2)) / 10


def act(agent, board, info):
    return agent.act(board[None], info["action_mask"][None], SLOT)[0]


@pytest.mark.parametrize(
    ("rules", "nodes"),
    [
        (VARIANTS["titan"], 6000),
        *((Rules.of(variant, ranks=6), 4000) for variant in VARIANTS),
        (Rules.of("giant", ranks=6, deal_when="stuck"), 300),
    ],
)
def test_every_plan_replays_and_the_first_is_the_one_played(rules, nodes):
    env, trial = SolitaireEnv(rules, on_illegal="raise"), SolitaireEnv(rules, on_illegal="raise")
    search = make_agent("search", rules, nodes=nodes)
    search.start(0, seed=5)
    board, info = env.reset(options={"deal": 1_000_001})
    for _ in range(rules.ranks - rules.opening_rows + 1):
        plans = search.plans(board, info["action_mask"], count=3, seed=5, samples=2)
        chances = [plan.win_probability for plan in plans]
        assert 0 <= min(chances) <= max(chances) <= 1
        for plan in plans:
            assert plan.moves == [env.moves[action] for action in plan.actions]
            reached = [trial.reset(options={"states": env.states})[0]]
            reached += [trial.step(action)[0] for action in plan.actions]
            np.testing.assert_array_equal(plan.board, reached[-2 if env.game.stock_size else -1])
            assert trial.game.stock_size == max(env.game.stock_size - 8, 0)
        for action in plans[0].actions:
            assert act(search, board, info) == action
            board, *_, info = env.step(action)
    assert chances == [info["is_success"]]


def test_plans_do_not_depend_on_the_stocks_order():
    game, search = Game(deal=1_000_000), make_agent("search", "titan", nodes=8000)
    shown = SolitaireEnv("titan", perfect_information=True)
    first, second = (search.plans(shown.reset(options={"game": one})[0]) for one in (game, game.redealt(1)))
    assert [(plan.moves, plan.win_probability) for plan in first] == [
        (plan.moves, plan.win_probability) for plan in second
    ]
    assert len(first) == 4


def test_a_plans_probability_is_that_of_dealing_from_its_board():
    board, sim = board_of(Game(deal=7)), Simulator("titan")
    search = make_agent("search", "titan", nodes=3000)
    deal_now = search.plans(board, np.arange(1153) == 1152)
    assert [plan.actions for plan in deal_now] == [[1152]]
    for plan in deal_now + search.plans(board):
        dealt = sim.step(sim.from_observations(np.tile(plan.board, (500, 1)), 0), [1152] * 500).observations
        assert plan.win_probability == pytest.approx(win_probability("titan", dealt).mean(), abs=0.04)


def test_every_plan_begins_with_an_action_that_the_mask_allows():
    board, info = SolitaireEnv().reset(
        options={"game": position("titan", "9H 8S 7H", "8C", "2H", foundations="AS")}
    )
    search = make_agent("search", "titan", nodes=300)
    for action in np.flatnonzero(info["action_mask"]):
        plans = search.plans(board, np.arange(1153) == action, samples=1)
        assert {plan.actions[0] for plan in plans} == {action}
    with pytest.raises(ValueError, match="allows no action"):
        search.plans(board, np.zeros(1153))
    with pytest.raises(ValueError, match="allows no legal move"):
        search.plans(board, 1 - info["action_mask"])


def test_asked_about_a_position_off_its_plan_it_plans_again():
    env, rng = SolitaireEnv("titan"), np.random.default_rng(0)
    expert, fresh = (make_agent("search", "titan", nodes=500) for _ in range(2))
    board, info = env.reset(options={"deal": 1_000_000})
    followed, checked = True, 0
    for _ in range(40):
        label = act(expert, board, info)
        assert act(expert, board, info) == label or followed  # It is asked twice about the same position.
        if not followed:
            fresh.start(0, seed=0)
            assert label == act(fresh, board, info)
            checked += 1
        action = rng.choice(np.flatnonzero(info["action_mask"]))
        followed = action == label
        board, *_, info = env.step(action)
    assert checked > 10


def test_a_users_value_ranks_the_plans_and_is_called_in_batches():
    sizes, board = [], board_of(Game(deal=1_000_002))

    def tallest_first_column(boards):
        sizes.append(len(boards))
        heights = split_board(boards).heights[:, 0].copy()
        boards[:] = 0
        return heights

    plans = make_agent("search", "titan", nodes=3000, value=tallest_first_column).plans(
        board, count=64, samples=1
    )
    heights = [split_board(plan.board).heights[0] for plan in plans]
    assert heights == sorted(heights, reverse=True) != sorted(heights)
    assert sizes == [len(afterstates("titan", board, nodes=3000, count=64).boards)]


def test_the_shipped_value_plays_the_same_as_a_users():
    shipped = make_agent("search", "titan").value
    for name, value in {"own": None, "given": lambda boards: shipped(boards).tolist()}.items():
        evaluate_agent("titan", "search", value=value, out=name, **FEW | {"deals": 2, "nodes": 5000})
    assert read_lines("own")[1:] == read_lines("given")[1:]


def test_a_torch_value_needs_no_conversion_and_infinite_logits_are_allowed():
    import torch

    weight, board = torch.ones(1, requires_grad=True), board_of(Game(deal=1_000_002))
    for value in (
        lambda boards: weight * torch.tensor(cards_up(boards)),
        lambda boards: torch.tensor(cards_up(boards)).bfloat16(),
        lambda boards: np.full(len(boards), -np.inf),
    ):
        plans = make_agent("search", "titan", nodes=4000, value=value).plans(board)
        assert all(0 <= plan.win_probability <= 1 for plan in plans)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (lambda boards: np.zeros((len(boards), 1)), r"shape \(\d+, 1\); it must return one number for each"),
        (lambda boards: 0.5, r"shape \(\)"),
        (lambda boards: None, "returned object"),
        (lambda boards: np.full(len(boards), np.nan), "returned NaN"),
        (lambda boards: 1 / 0, "value function raised ZeroDivisionError"),
    ],
)
def test_a_broken_value_gets_a_clear_error(value, cause):
    with pytest.raises(AgentError, match=cause):
        evaluate_agent("titan", "search", value=value, **FEW)


def test_a_value_is_refused_where_it_would_not_be_used():
    with pytest.raises(ValueError, match="for the agent 'search' only"):
        make_agent("greedy", "titan", value=cards_up)
    with pytest.raises(ValueError, match="for the agent 'search' only"):
        compare_agents("titan", ["greedy", "random"], value=cards_up)
    with pytest.raises(ValueError, match="must be a callable"):
        make_agent("search", "titan", value=3)


@pytest.mark.slow
@pytest.mark.xdist_group("ray")
@pytest.mark.usefixtures("running_workers")
def test_a_search_with_a_users_value_resumes_runs_on_workers_and_is_recognised(solitaire):
    Path("my_values.py").write_text(VALUES)
    Path("short.toml").write_text("ranks = 8")
    evaluate_agent(SHORT, "search", value=cards_up, out="whole.jsonl", **FEW)
    line = "evaluate titan --rules short.toml --agent search --value my_values:cards_up --nodes 300"
    line += " --max-steps 150 --split validation --out parts.jsonl"
    assert "value='my_values:cards_up'" in solitaire(f"{line} --deals 2").out
    assert solitaire(f"{line} --deals 4 --resume --workers 2").status == 0
    assert read_lines("parts.jsonl")[1:] == read_lines("whole.jsonl")[1:]
    assert check_results("parts.jsonl").faults == []

    def other(boards):
        return -cards_up(boards)

    other.__name__ = "cards_up"
    with pytest.raises(ValueError, match="plays deal 1000000 differently"):
        evaluate_agent(SHORT, "search", value=other, out="whole.jsonl", resume=True, **FEW | {"deals": 6})


def test_a_comparison_gives_the_value_to_search_alone():
    results = compare_agents(SHORT, ["greedy", "search"], value=cards_up, **FEW).results
    assert results["search"].records() == evaluate_agent(SHORT, "search", value=cards_up, **FEW).records()
    assert results["search"].to_dict()["details"]["value"] == "cards_up"


def test_results_name_the_strategy():
    result = evaluate_agent("titan", "search", deals=1, split="validation", nodes=9, max_episode_steps=1)
    assert result.to_dict()["details"]["strategy"] == "adaptive"


def test_the_agents_of_release_1_1_0_play_as_they_did():
    """That release played these games, and pickled the agent. `planned.py` is how."""
    for case in json.loads(gzip.decompress((DATA / "formats-2/planned.json.gz").read_bytes())):
        rules = Rules(**case["rules"])
        agent = "search"
        if weights := shipped_weights("search", rules):
            replace(weights, strategy="pruned").save(agent := Path("released.safetensors"))
        evaluate_agent(rules, agent, deals=[1_000_003], nodes=case["nodes"], out="game", overwrite=True)
        assert read_lines("game")[1]["moves"] == case["moves"]
    pickled = pickle.loads(gzip.decompress((DATA / "formats-2/search.pickle.gz").read_bytes()))
    evaluate_agent(rules, pickled, deals=[1_000_003], out="game", overwrite=True)
    assert read_lines("game")[1]["moves"] == case["moves"]
