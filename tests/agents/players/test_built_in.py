"""The built-in agents."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from model import deck_of
from support import TITAN, read_lines, run_python, stock_reordered

from solitaire_agents import check_results, evaluate_agent, make_agent
from solitaire_agents.players.built_in import BUILT_IN
from solitaire_env import VARIANTS, Game, Rules

SMALL = {"search": {"nodes": 300}}


def moves_of(path):
    return [game["moves"] for game in read_lines(path)[1:]]


@pytest.mark.parametrize("agent", ["random", "greedy", "ppo", "search"])
def test_the_moves_in_a_game_do_not_depend_on_the_other_games_in_the_batch(agent):
    options = SMALL.get(agent, {}) | {"max_episode_steps": 220}
    evaluate_agent("titan", agent, deals=8, out="all.jsonl", **options)
    evaluate_agent("titan", agent, deals=2, first_deal=6, batch_size=1, out="some.jsonl", **options)
    assert read_lines("some.jsonl")[1:] == read_lines("all.jsonl")[7:]


@pytest.mark.parametrize("agent", BUILT_IN)
def test_an_agent_acts_on_tensors_in_a_game_that_was_not_started(agent):
    board, info = gym.make(TITAN).reset(seed=0)
    batch = map(torch.tensor, (board[None], info["action_mask"][None]))
    [action] = make_agent(agent, "titan", nodes=50).act(*batch, [3])
    assert info["action_mask"][action]


def test_the_seed_varies_an_agents_randomness():
    for seed in (0, 1):
        evaluate_agent("titan", "random", deals=3, seed=seed, out=f"{seed}.jsonl")
    assert moves_of("0.jsonl") != moves_of("1.jsonl")


@pytest.mark.parametrize("variant", ["titan", "imperial-guards"])
@pytest.mark.parametrize("agent", BUILT_IN)
def test_moves_do_not_depend_on_the_undealt_stock(variant, agent):
    decks = [deck for deal in range(2) for deck in (deck_of(deal), stock_reordered(deck_of(deal), 64))]
    options = {"nodes": 4000} if agent == "search" else {}
    evaluate_agent(variant, agent, decks=decks, max_episode_steps=500, out="games.jsonl", **options)
    games = moves_of("games.jsonl")
    identical_rows = 8 - VARIANTS[variant].opening_rows
    for game, reordered in zip(games[::2], games[1::2], strict=True):
        first_different_row = [index for index, move in enumerate(game) if move == "deal"][identical_rows]
        assert game[: first_different_row + 1] == reordered[: first_different_row + 1]
        assert game != reordered


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("deal_when", ["anytime", "stuck"])
@pytest.mark.parametrize("agent", ["greedy", "search"])
def test_greedy_and_search_win_games_of_every_variant(variant, deal_when, agent):
    rules = Rules.of(variant, ranks=7, deal_when=deal_when)
    options = SMALL.get(agent, {}) | {"split": "validation", "max_episode_steps": 160}
    assert evaluate_agent(rules, agent, deals=12, out="games.jsonl", **options).wins >= 1
    assert check_results("games.jsonl").faults == []


@pytest.mark.parametrize(
    ("variant", "agent", "least"),
    [
        ("titan", "greedy", 12),
        pytest.param("titan", "ppo", 70, marks=pytest.mark.slow),
        ("imperial-guards", "greedy", 12),
        pytest.param("imperial-guards", "ppo", 175, marks=pytest.mark.slow),
    ],
)
def test_the_fast_players_keep_their_strength(variant, agent, least):
    assert evaluate_agent(variant, agent, deals=200, split="validation", max_episode_steps=600).wins >= least


@pytest.mark.slow
@pytest.mark.parametrize(("variant", "least"), [("titan", 18), ("imperial-guards", 52)])
def test_cards_keeps_its_strength(variant, least):
    assert evaluate_agent(variant, "cards", deals=60, split="validation", max_episode_steps=500).wins >= least


def test_cards_plays_a_short_pack_and_refuses_a_game_that_it_has_no_weights_for():
    short = Rules.of("titan", ranks=7)
    assert evaluate_agent(short, "cards", deals=4, split="validation", max_episode_steps=200).wins >= 2
    with pytest.raises(ValueError, match="cards weights ship only for titan and imperial-guards"):
        make_agent("cards", "giant")


def test_a_small_search_wins_most_games_of_titan():
    result = evaluate_agent(
        "titan", "search", deals=60, split="validation", nodes=1000, max_episode_steps=400
    )
    assert result.wins >= 33


@pytest.mark.slow
def test_shipped_agents_play_without_torch():
    code = """
import sys, solitaire_agents
for agent in ("ppo", "search"):
    solitaire_agents.evaluate_agent("imperial-guards", agent, deals=1, max_episode_steps=5)
print({"torch", "stable_baselines3"} & set(sys.modules))
"""
    assert run_python(code) == "set()"


@pytest.mark.parametrize("name", ["greedy", "ppo", "cards", "search"])
def test_an_agent_plays_through_the_ordinary_env(name):
    env = gym.make(TITAN, on_illegal="raise")
    agent = make_agent(name, "titan", nodes=100)
    observation, info = env.reset(
        options={"game": Game.parse("foundations: KC KC KD KD KH KH KS TS\nt0: JS KS QS", "titan")}
    )
    agent.start(0, seed=0)
    for _ in range(10):
        [action] = agent.act(observation[None], info["action_mask"][None], np.array([0]))
        observation, _, terminated, _, info = env.step(action)
        if terminated:
            break
    assert info["is_success"]
