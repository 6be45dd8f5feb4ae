"""The examples run, learn or plan, and print a win rate."""

import itertools
import re
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from solitaire_agents import evaluate_agent
from solitaire_agents.examples import afterstate_td, beam_search, move_attention, plain_ppo, stock_sb3
from solitaire_env import Rules, Simulator, SolitaireVectorEnv


@pytest.mark.parametrize(
    "line",
    [
        *(f"stock_sb3 --algorithm {name} --steps 8192 --ranks 5" for name in stock_sb3.ALGORITHMS),
        "stock_sb3 --policy menu --algorithm a2c --steps 1024 --ranks 5",
        "plain_ppo imperial-guards --minutes 0.01",
        "afterstate_td imperial-guards --minutes 0.005",
        "distillation --minutes 0.01",
        "beam_search",
    ],
)
@pytest.mark.slow
def test_an_example_ends_with_a_win_rate_and_its_interval(line, monkeypatch, capsys):
    name, *flags = line.split()
    monkeypatch.setattr("sys.argv", [name, *flags, "--deals", "1", "--split", "validation"])
    import_module(f"solitaire_agents.examples.{name}").main()
    out = capsys.readouterr().out
    assert "validation deals" in out
    assert re.search(r"\d% to \d+\.\d%", out)


def test_the_sb3_example_refuses_dqn_with_the_menu_policy(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["stock_sb3", "--algorithm", "dqn", "--policy", "menu"])
    with pytest.raises(SystemExit):
        stock_sb3.main()
    assert "DQN cannot use it" in capsys.readouterr().err


@pytest.mark.parametrize(("policy", "training_steps"), [("mlp", 200_000), ("menu", 150_000)])
@pytest.mark.slow
def test_stock_ppo_learns_a_short_pack(policy, training_steps):
    rules = Rules.of("titan", ranks=7)
    before, after = (
        evaluate_agent(
            rules,
            stock_sb3.train(rules, "ppo", steps, 0, policy),
            deals=200,
            split="validation",
            max_episode_steps=300,
        )
        for steps in (0, training_steps)
    )
    assert after.ci95[0] > before.ci95[1] + 0.1


@pytest.mark.slow
def test_temporal_difference_learning_reduces_the_value_error(monkeypatch):
    clock = SimpleNamespace(process_time=itertools.count().__next__)  # Each iteration takes one second.
    monkeypatch.setattr(afterstate_td, "time", clock)
    rules = Rules.of("titan", ranks=10)
    settings = afterstate_td.Settings(games=64)
    errors = []
    for minutes in (1e-9, 0.2):
        value = afterstate_td.train(rules, minutes, 0, settings)
        inputs, targets, _ = afterstate_td.self_play(
            value, Simulator(rules), settings, np.random.default_rng(1)
        )
        errors.append((value(inputs[-64:]).sigmoid() - targets[-64:]).square().mean().item())
    assert errors[1] < errors[0]


@pytest.mark.slow
def test_the_beam_search_wins_deals_that_its_policy_loses():
    rules = Rules.of("titan", ranks=11)
    games = evaluate_agent(rules, "ppo", deals=100, split="validation", max_episode_steps=600).records()
    lost = ([game["deal"]] for game in games if game["outcome"] != "won")
    assert any(
        evaluate_agent(rules, beam_search.BeamSearch, deals=one, max_episode_steps=600).wins for one in lost
    )


def test_plain_ppo_discounts_its_advantages_and_stops_them_at_the_end_of_a_game():
    def step(value, reward, done):
        numbers = torch.tensor([value]), torch.tensor([reward / plain_ppo.REWARD_SCALE]), torch.tensor([done])
        return plain_ppo.Step(None, None, None, None, *numbers)

    rollout = [step(1.0, 2.0, False), step(3.0, 5.0, True), step(7.0, 0.0, False)]
    advantages = plain_ppo.estimate_advantages(rollout, torch.tensor([11.0]))
    gamma, gae_lambda = plain_ppo.GAMMA, plain_ppo.GAE_LAMBDA
    expected = [2 + gamma * 3 - 1 + gamma * gae_lambda * (5 - 3), 5 - 3, gamma * 11 - 7]
    assert torch.cat(advantages).tolist() == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore")
def test_a_network_that_splits_the_features_can_be_traced():
    envs = SolitaireVectorEnv(4, observation="features", device="cpu")
    example, others = [(envs.reset(seed=seed)[0], envs.action_masks()) for seed in (0, 4)]
    network = plain_ppo.Network()
    for weight in network.parameters():
        torch.nn.init.uniform_(weight, -0.1, 0.1)
    torch.testing.assert_close(torch.jit.trace(network, example)(*others), network(*others))


@pytest.mark.slow
def test_the_attention_example_compares_two_seed_groups(capsys):
    move_attention.main(["titan", "--steps", "1", "--seeds", "2", "--deals", "2"])
    assert re.search(r"default +2 .* baseline.*\nattention +2 ", capsys.readouterr().out)
