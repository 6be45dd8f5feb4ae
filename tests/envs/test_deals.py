"""The deals that resets draw from."""

import pickle
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from support import TITAN

from solitaire_env import TEST_DEALS, TRAINING_DEALS, VALIDATION_DEALS


def drawn(env, count):
    return [env.reset(seed=0)[1]["deal"], *(env.reset()[1]["deal"] for _ in range(count - 1))]


def test_the_default_is_the_training_deals():
    assert drawn(gym.make(TITAN, deals=TRAINING_DEALS), 5) == drawn(gym.make(TITAN), 5)
    assert TRAINING_DEALS[0] > max(TEST_DEALS[-1], VALIDATION_DEALS[-1])


@pytest.mark.parametrize(
    "deals",
    [
        TRAINING_DEALS[:3],
        TRAINING_DEALS[:: -(2**61)],
        range(7, 8, 2**70),
        [2**63 - 1, 0, 5],
        np.array([8, 2], np.uint8),
    ],
    ids=str,
)
def test_resets_draw_evenly_from_the_given_deals(deals):
    counts = Counter(drawn(pickle.loads(pickle.dumps(gym.make(TITAN, deals=deals))), 600))
    assert set(counts) == set(deals)
    assert min(counts.values()) > 0.75 * 600 / len(deals)


def test_a_range_may_hold_every_deal():
    assert len(set(drawn(gym.make(TITAN, deals=range(2**63)), 9))) == 9


def test_autoresets_draw_from_them_too():
    pytest.importorskip("torch")
    from solitaire_agents.sb3 import SolitaireVecEnv

    envs = gym.make_vec(TITAN, 20, deals=[3, 4], max_episode_steps=1)
    theirs = SolitaireVecEnv("titan", 20, deals=[3, 4], max_episode_steps=1)
    envs.reset(seed=0), theirs.seed(0), theirs.reset()
    actions = np.zeros(20, int)
    envs.step(actions), theirs.step(actions)
    assert envs.step(actions)[-1]["deal"].tolist() == [info["deal"] for info in theirs.reset_infos]
    assert {info["deal"] for info in theirs.reset_infos} == {3, 4}


@pytest.mark.parametrize(
    ("deals", "cause"),
    [
        (500, "expected a list"),
        ("12", "expected a list"),
        ([], "empty"),
        (range(0), "empty"),
        ([1, -1], "deal number"),
        ([1.0], "deal number"),
        ([True], "deal number"),
        (np.array([2**63], np.uint64), "deal number"),
        (range(-1, 4), "deal number"),
        (range(2**63 + 1), "deal number"),
    ],
    ids=str,
)
def test_bad_deals_are_refused(deals, cause):
    with pytest.raises(ValueError, match=cause):
        gym.make(TITAN, deals=deals)
