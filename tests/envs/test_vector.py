"""The vector env gives the same results as single envs."""

import copy
import inspect
import pickle
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector as wrappers
from support import ALL_IDS, IDS, TITAN, run_python

from solitaire_env import (
    Game,
    IllegalMoveError,
    SolitaireVectorEnv,
    sample_actions,
)

every_variant = pytest.mark.parametrize("env_id", IDS)
every_id = pytest.mark.parametrize("env_id", ALL_IDS)
QUICK_IDS = [TITAN, "solitaire/ImperialGuardsMenu-v0"]
every_id_in_slow_runs = pytest.mark.parametrize(
    "env_id",
    [*QUICK_IDS, *(pytest.param(one, marks=pytest.mark.slow) for one in ALL_IDS if one not in QUICK_IDS)],
)


def play(envs, steps):
    rng = np.random.default_rng(0)
    results = []
    for _ in range(steps):
        results.append(copy.deepcopy(envs.step(sample_actions(envs.unwrapped.action_masks(), rng))))
    return results


def seeded(env_id, num_envs=7, **options):
    envs = gym.make_vec(env_id, num_envs, **options)
    envs.reset(seed=0)
    return envs


@pytest.mark.filterwarnings("ignore:most actions were masked")
@every_id_in_slow_runs
@pytest.mark.parametrize("mode", AutoresetMode)
def test_it_matches_sync_vector_env_step_for_step(env_id, mode):
    options = {"rules": {"ranks": 6}, "max_episode_steps": 110}
    ours = gym.make_vec(env_id, 12, autoreset_mode=mode, **options)
    theirs = gym.make_vec(env_id, 12, "sync", {"autoreset_mode": mode}, **options)
    assert isinstance(ours, SolitaireVectorEnv)
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
    assert data_equivalence(ours.reset(seed=3), theirs.reset(seed=3), exact=True)
    rng = np.random.default_rng(0)
    met = Counter()
    menu = "Menu" in env_id
    count = ours.single_action_space.n
    goes_up = (
        np.arange(count) == 0 if menu else np.array([move.target == "foundation" for move in ours.moves])
    )
    for step in range(500):
        masks = ours.action_masks()
        eager = (masks & goes_up).any(axis=1, keepdims=True) & (np.arange(12)[:, None] < 7)
        actions = sample_actions(np.where(eager, masks & goes_up, masks), rng)
        actions[0] = rng.integers(count)
        result = _, _, terminated, truncated, info = ours.step(actions)
        assert data_equivalence(result, theirs.step(actions), exact=True)
        won = info.get("final_info", info)["is_success"]
        met.update(
            won=won.sum(),
            lost=(terminated & ~won).sum(),
            truncated=truncated.sum(),
            illegal=info["illegal_action"].sum(),
        )
        chosen = (np.arange(12) == 9) & (step % 90 == 0)
        if mode is AutoresetMode.DISABLED:
            chosen |= terminated | truncated
        if chosen.any():
            seeds = [None, step] * 6
            assert data_equivalence(
                *(envs.reset(seed=seeds, options={"reset_mask": chosen}) for envs in (ours, theirs)),
                exact=True,
            )
    assert (met.pop("illegal") == 0) == menu
    assert min(met.values()) > 0, met


@every_id
def test_each_slot_gets_its_deal(env_id):
    envs = gym.make_vec(env_id, 3)
    _, info = envs.reset(options={"deal": [5, 2**63 - 1, 0]})
    assert info["deal"].tolist() == [5, 2**63 - 1, 0]
    options = {"deal": np.array([7, 8, 9]), "reset_mask": np.array([False, True, False])}
    envs.reset(options=options)
    assert "reset_mask" in options
    assert envs.games == [Game(envs.rules, deal=deal) for deal in (5, 8, 0)]


@every_id_in_slow_runs
@pytest.mark.parametrize("options", [{"num_threads": 3}, {"copy": False}], ids=str)
def test_threads_and_reused_buffers_change_no_result(env_id, options):
    assert data_equivalence(play(seeded(env_id), 150), play(seeded(env_id, **options), 150), exact=True)


@pytest.mark.parametrize("copies", [True, False])
def test_buffers_are_reused_only_on_request(copies):
    envs = seeded(TITAN, copy=copies)
    first, second = (envs.step(np.full(7, 1152)) for _ in range(2))
    assert np.shares_memory(first[0], second[0]) != copies
    assert np.shares_memory(first[4]["action_mask"], second[4]["action_mask"]) != copies


@pytest.mark.slow
def test_threads_are_safe_beside_torch_and_after_a_fork():
    pytest.importorskip("torch")
    code = """
import multiprocessing, gymnasium as gym, numpy as np, torch, solitaire_env
envs = gym.make_vec("solitaire/Titan-v0", 64, num_threads=2)
envs.reset(seed=0)
def step(_=None):
    return envs.step(np.full(64, 1152))[0].tobytes()
step(), torch.ones(300, 300) @ torch.ones(300, 300)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(step).get(60) == step())
"""
    assert run_python(code) == "True"


@every_id_in_slow_runs
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_continues_identically_and_independently(env_id, clone):
    envs = seeded(env_id, num_threads=2, copy=False)
    play(envs, 20)
    assert data_equivalence(play(clone(envs), 100), play(envs, 100), exact=True)


@every_variant
def test_gymnasiums_vector_wrappers_work(env_id):
    envs = wrappers.NormalizeObservation(gym.make_vec(env_id, 4, observation="onehot", max_episode_steps=5))
    envs = wrappers.DictInfoToList(wrappers.RecordEpisodeStatistics(wrappers.NormalizeReward(envs)))
    envs.reset(seed=0)
    assert [info["episode"]["l"] for info in play(envs, 5)[-1][-1]] == [5] * 4


@every_id
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda actions: np.append(actions[1:], 1153), "action 1153 for game 6 is outside"),
        (lambda actions: np.append(actions[1:], -1), "action -1 for game 6 is outside"),
        (lambda actions: actions.astype(float), "must be integers"),
        (lambda actions: actions[:, None], "shape"),
        (lambda actions: actions[1:], "shape"),
    ],
)
def test_bad_actions_change_no_game(env_id, spoil, cause):
    envs = seeded(env_id)
    before = envs.games
    with pytest.raises(ValueError, match=cause):
        envs.step(spoil(np.full(7, envs.single_action_space.n - 1)))
    assert envs.games == before


@every_variant
def test_one_masked_action_or_bad_deal_changes_no_game(env_id):
    envs = seeded(env_id, on_illegal="raise")
    before = envs.games
    actions = np.full(7, len(envs.moves) - 1)
    actions[6] = envs.action_masks()[6].argmin()
    with pytest.raises(IllegalMoveError, match="for game 6"):
        envs.step(actions)
    with pytest.raises(ValueError, match="deal number"):
        envs.reset(options={"deal": [1, 2, 3, 4, 5, 6, -7]})
    with pytest.raises(ValueError, match="2 values for 7 games"):
        envs.reset(options={"deal": [1, 2]})
    assert envs.games == before


@every_id
def test_a_step_needs_games_in_play(env_id):
    envs = gym.make_vec(env_id, 2, autoreset_mode="Disabled", max_episode_steps=1)
    with pytest.raises(ResetNeeded):
        envs.step([0, 0])
    envs.reset()
    envs.step([0, 0])
    with pytest.raises(ResetNeeded, match="game 0 is over"):
        envs.step([0, 0])


def test_the_signature_shows_the_arguments():
    assert {"num_envs", "variant", "device", "copy"} < inspect.signature(SolitaireVectorEnv).parameters.keys()


def test_only_an_env_with_tensors_has_a_device():
    assert not hasattr(SolitaireVectorEnv(), "device")
