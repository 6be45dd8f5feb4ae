"""`PlanningAgent` gets states with the env's history and a reshuffled stock."""

import gymnasium as gym
import numpy as np
import pytest
from model import deck_of
from support import read_lines, stock_reordered

from solitaire_agents import PlanningAgent, check_results, evaluate_agent, make_agent
from solitaire_env import Game, Rules, SolitaireEnv

FEW = {"deals": 3, "split": "validation", "max_episode_steps": 150}


class FirstAllowed(PlanningAgent):
    """With masks that allowed more than the env's, this would soon move a card back and forth."""

    def choose(self, states, games):
        assert all(game.deal is None for game in self.simulator.games(states))
        return self.simulator.observe(states).masks.argmax(axis=1)


class LooksAtTheNextRow(PlanningAgent):
    """Its moves depend on the next row of the stock that it is given."""

    def choose(self, states, games):
        masks = self.simulator.observe(states).masks
        deal_actions = np.full(len(states), masks.shape[1] - 1)
        keys = self.simulator.keys(self.simulator.step(states, deal_actions).states)
        return [
            np.flatnonzero(mask)[int(key) % int(mask.sum())] for mask, key in zip(masks, keys, strict=True)
        ]


def first_allowed(observations, masks):
    return masks.argmax(axis=1)


@pytest.mark.parametrize(
    ("rules", "settings"),
    [
        ("titan", {}),
        ("imperial-guards", {"env_options": {"observation": "menu", "menu_size": 5}}),
        ("titan", {"env_options": {"observation": "features"}}),
        ("giant", {"env_options": {"perfect_information": True}}),
        (Rules.of("miss-milligan", ranks=5, deal_when="stuck"), {"env_options": {"observation": "onehot"}}),
        ("titan", {"wrap": gym.wrappers.FlattenObservation}),
    ],
)
def test_the_masks_of_the_simulator_equal_those_of_the_env(rules, settings):
    evaluate_agent(rules, FirstAllowed, out="planned", **FEW, **settings)
    evaluate_agent(rules, first_allowed, out="masked", **FEW, **settings)
    assert read_lines("planned")[1:] == read_lines("masked")[1:]
    assert check_results("planned").faults == []


@pytest.mark.parametrize("wrap", [None, gym.Wrapper])
def test_with_perfect_information_it_gets_the_true_stock(wrap):
    seen = []

    class Oracle(FirstAllowed):
        def choose(self, states, games):
            seen.extend(self.simulator.games(states))
            return super().choose(states, games)

    evaluate_agent(
        "titan", Oracle, deals=2, max_episode_steps=1, wrap=wrap, env_options={"perfect_information": True}
    )
    assert seen == [Game(deal=0), Game(deal=1)]


def test_its_moves_depend_on_neither_the_stocks_order_nor_the_batch():
    decks = [deck_of(1_000_000), stock_reordered(deck_of(1_000_000), 64), deck_of(1_000_001)]
    evaluate_agent("titan", LooksAtTheNextRow, decks=decks, out="together", max_episode_steps=150)
    evaluate_agent("titan", LooksAtTheNextRow, decks=decks, out="alone", max_episode_steps=150, batch_size=1)
    assert read_lines("together") == read_lines("alone")
    game, reordered, _ = (line["moves"] for line in read_lines("together")[1:])
    first_different_row = [index for index, move in enumerate(game) if move == "deal"][5]
    assert game[: first_different_row + 1] == reordered[: first_different_row + 1]
    assert game != reordered


def test_act_tracks_the_history_from_board_observations():
    env = SolitaireEnv("imperial-guards", on_illegal="raise")
    agent = make_agent(FirstAllowed, "imperial-guards")
    board, info = env.reset(options={"deal": 1_000_000})
    agent.start(0, seed=0)
    masked_repeats = 0
    for _ in range(60):
        [action] = agent.act(board[None], info["action_mask"][None], np.array([0]))
        assert action == info["action_mask"].argmax() == agent.act_on_states(env.states, [0])[0]
        masked_repeats += len(env.game.legal_moves()) - info["action_mask"].sum()
        board, *_, info = env.step(action)
    assert masked_repeats > 0
