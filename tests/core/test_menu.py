"""The menu and the shaped reward, compared with the plain Python model."""

import random

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from model import Model, deck_of
from support import ANY_RULES, MENU_IDS, TITAN, action_of, position

from solitaire_env import EnvOptions, Game, SolitaireEnv, split_menu

TITAN_MENU = "solitaire/TitanMenu-v0"


def texts(moves):
    return [str(move) for move in moves]


@given(ANY_RULES, st.integers(0, 2**40), st.sampled_from([1, 2, 6, 20, 128]), st.booleans())
def test_the_rows_and_rewards_equal_those_of_the_model(rules, deal, size, repeats):
    env = SolitaireEnv(rules, observation="menu", reward="shaped", menu_size=size, allow_repeats=repeats)
    model = Model(rules, deck_of(deal, rules.ranks))
    history = []
    rng = random.Random(deal)
    observation, info = env.reset(options={"deal": deal})
    for _ in range(150):
        history.append(model.position(False))
        menu = model.menu(model.legal_moves() if repeats else model.mask(history, False), size)
        assert texts(env.moves) == (menu * size)[:size]
        assert info["action_mask"].tolist() == [row < len(menu) for row in range(size)]
        assert observation in env.observation_space
        rows = split_menu(observation).rows
        if not menu:
            assert not rows.any()
            break
        assert np.array_equal(rows, np.resize(rows[: len(menu)], rows.shape))
        move = menu[(action := rng.randrange(size)) % len(menu)]
        before = model.settled()
        cards = info["foundation_cards"]
        model.play(move)
        observation, reward, _, _, info = env.step(action)
        gain = info["foundation_cards"] - cards + 1.5 * (model.settled() - before)
        assert reward == pytest.approx(gain / rules.deck_size + model.won)
        assert not info["illegal_action"]
        history = [] if move == "deal" else history


def test_the_order_is_by_kind_and_then_rank():
    game = position("titan", "KS 9S 8H", "QD TD", "KH 9C", "", "QS 3S", "KD AC", "5C 4D", foundations="2S")
    env = gym.make(TITAN_MENU, menu_size=20)
    _, info = env.reset(options={"game": game})
    assert " ".join(texts(env.unwrapped.moves[: info["action_mask"].sum()])) == (
        "t4>f t5>f t2>t1:1 t0>t1:2 t4>t6:1 deal "
        "t7>t3:1 t1>t3:1 t2>t3:1 t0>t3:2 t4>t3:1 t5>t3:1 t0>t2:1 t0>t3:1 t6>t3:1"
    )


@pytest.mark.parametrize("observation", ["board", "onehot", "menu"])
def test_a_cycle_has_zero_total_reward(observation):
    env = gym.make(
        "solitaire/ImperialGuards-v0", observation=observation, reward="shaped", allow_repeats=True
    )
    game = position("imperial-guards", "KS 9S 8H")
    env.reset(options={"game": game})
    rewards = [env.step(action_of(env, move))[1] for move in ("t0>r:1", "r>t0:1")]
    assert env.unwrapped.game == game
    assert rewards == [-1.5 / 104, 1.5 / 104]


@pytest.mark.parametrize("env_id", MENU_IDS)
def test_a_menu_id_is_its_variant_with_two_options(env_id):
    spec = gym.spec(env_id)
    full = gym.spec(env_id.replace("Menu", ""))
    assert spec.kwargs == full.kwargs | {"observation": "menu", "reward": "shaped"}
    assert gym.make(env_id).action_space.n == EnvOptions(observation="menu").menu_size


def test_each_game_of_a_batch_has_its_own_moves():
    envs = gym.make_vec(TITAN_MENU, 3)
    env = gym.make(TITAN_MENU)
    envs.reset(options={"deal": [4, 5, 6]}), env.reset(options={"deal": 5})
    assert envs.unwrapped.moves[1] == env.unwrapped.moves != envs.unwrapped.moves[0]


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_the_picture_marks_the_move_of_the_chosen_row(make):
    menu, full = (make(env_id, render_mode="ansi") for env_id in (TITAN_MENU, TITAN))
    game = position("titan", "KS 9S 8H", "QD TD")
    for env, action in ((menu, 0), (full, action_of(full, "t0>t1:2"))):
        env.reset(options={"game": game})
        env.step(action if make is gym.make else [action])
    assert menu.render() == full.render()
    assert "*" in str(menu.render())


def test_split_menu_takes_any_batch_shape_and_keeps_tensors():
    import torch

    observation, _ = gym.make(TITAN_MENU, menu_size=3).reset(seed=0)
    parts = split_menu(torch.tensor(np.tile(observation, (2, 4, 1))))
    assert parts.rows.shape == (2, 4, 3, len(parts.row_names))
    assert torch.equal(torch.cat([parts.rows[1, 2].ravel(), parts.context[1, 2]]), torch.tensor(observation))
    for wrong in (observation[:-1], 3.0, gym.make(TITAN).reset()[0]):
        with pytest.raises(ValueError, match="expected 'menu' observations"):
            split_menu(wrong)


@pytest.mark.parametrize(
    ("env_id", "options", "cause"),
    [
        (TITAN_MENU, {"menu_size": 0}, "from 1 to 128"),
        (TITAN_MENU, {"menu_size": 129}, "from 1 to 128"),
        (TITAN_MENU, {"menu_size": 4.0}, "an integer"),
        (TITAN_MENU, {"perfect_information": True}, "never shows the stock"),
        (TITAN, {"menu_size": 8}, "is for observation='menu'"),
    ],
)
def test_an_option_that_does_not_fit_the_menu_is_refused(env_id, options, cause):
    with pytest.raises(ValueError, match=cause):
        gym.make(env_id, **options)


def test_the_tallest_column_stays_inside_the_space():
    cards = sorted(deck_of(0), key=lambda card: "A23456789TJQK".index(card[0]))
    env = gym.make(TITAN_MENU)
    for column in (cards, cards[::-1]):
        observation, _ = env.reset(options={"game": Game.parse(f"t0: {' '.join(column)}", "titan")})
        assert observation in env.observation_space


def test_a_rows_features_match_their_names():
    env = gym.make(TITAN_MENU)
    observation, _ = env.reset(options={"game": position("titan", "5H AD 9S 8H", "2H TD", "QC", "KH")})
    menu = split_menu(observation)
    row = dict(zip(menu.row_names, menu.rows[texts(env.unwrapped.moves).index("t0>t1:2")] / 2, strict=True))
    assert {name: value for name, value in row.items() if abs(value) > 1e-6} == pytest.approx(
        {
            "settles": 1,
            "rank": 9 / 13,
            "source_top_run": 1 / 4,
            "source_loose": 1 / 3,
            "target_runs": 2 / 5,
            "burial_change": -(9 + 13) / 52,
            "ready_near_change": 1,
            "new_moves_up": 1 / 2,
        }
    )
    context = dict(zip(menu.context_names, menu.context / 3, strict=True))
    expected = {"empty_columns": 3 / 2, "moves_forward": 2 / 3, "one_row_left": 1, "since_deal": 1 / 50}
    assert {name: context[name] for name in expected} == pytest.approx(expected)
