"""`TianshouVectorEnv` against single envs. Tianshou itself trains on it in `tests/clients`."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from support import TITAN

from solitaire_env import MaskInObservation, TianshouVectorEnv, VectorMaskInObservation, sample_actions

OPTIONS = {"max_episode_steps": 25, "on_illegal": "raise", "rules": {"ranks": 4}}


def test_games_that_step_and_reset_by_id_equal_single_envs():
    batch = TianshouVectorEnv(VectorMaskInObservation(gym.make_vec(TITAN, 4, **OPTIONS)))
    singles = [MaskInObservation(gym.make(TITAN, **OPTIONS)) for _ in range(4)]
    rng = np.random.default_rng(0)
    seen, _ = batch.reset(seed=0)
    for slot, env in enumerate(singles):
        env.reset(seed=slot)
    ids = np.arange(4)
    resets = 0
    for step in range(150):
        if step == 70:
            ids = ids[[3, 1]]
            seen = seen[[3, 1]]
        actions = [sample_actions(row["action_mask"], rng) for row in seen]
        seen, *results, infos = batch.step(actions, ids)
        for row, slot in enumerate(ids):
            observation, *expected, info = singles[slot].step(actions[row])
            del info["action_mask"]
            np.testing.assert_equal([seen[row], infos[row]], [observation, info])
            assert [result[row] for result in results] == expected
            if any(expected[1:]):
                [seen[row]] = batch.reset(env_id=[slot])[0]
                resets += 1
                np.testing.assert_equal(seen[row], singles[slot].reset()[0])
    assert resets >= 12
    with pytest.raises(ResetNeeded, match="game 2 is over or was left out"):
        batch.step([0, 0], [1, 2])


def test_a_batch_that_would_hide_final_observations_is_refused():
    with pytest.raises(ValueError, match="leave autoreset_mode"):
        TianshouVectorEnv(gym.make_vec(TITAN, 2, autoreset_mode="SameStep"))
