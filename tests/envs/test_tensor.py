"""An env with a device gives the results of the NumPy env, on each device that is present."""

import copy
import pickle
import sys
from contextlib import contextmanager

import gymnasium as gym
import numpy as np
import pytest
import torch
from emulated_gpu import emulate_gpu
from gymnasium.vector import AutoresetMode
from support import IDS, TITAN, needs_gpu, run_python

from solitaire_env import (
    Game,
    IllegalMoveError,
    SolitaireVectorEnv,
    TianshouVectorEnv,
    VectorMaskInObservation,
    sample_actions,
)

pytestmark = pytest.mark.xdist_group("tensor")  # These tests share the kernels that they compile.
GAMES = 70  # The GPU's last block is then partly empty.
COPIED_TO = ["mps"] if torch.backends.mps.is_available() else []


@pytest.fixture(params=["cpu", "emulated", pytest.param("cuda", marks=needs_gpu), *COPIED_TO])
def device(request, monkeypatch):
    if request.param == "emulated":
        emulate_gpu(monkeypatch)
    return "cpu" if request.param == "emulated" else request.param


def both(device, env_id=TITAN, games=GAMES, **options):
    return gym.make_vec(env_id, games, device=device, **options), gym.make_vec(env_id, games, **options)


def assert_same(found, expected):
    """Compare the results of a step or a reset. Only the tensor env has the final keys in every step."""
    *tensors, info = found
    *arrays, expected_info = expected
    expected_info = dict(expected_info)
    if "final_obs" in info:
        ended = expected_info.setdefault("_final_obs", np.zeros(len(arrays[0]), bool))
        final = np.zeros_like(arrays[0])
        final[ended] = [*expected_info["final_obs"][ended]] if ended.any() else 0
        expected_info["final_obs"] = final
        if not ended.any():
            assert not any(values.any() for values in info["final_info"].values())
            info = {key: values for key, values in info.items() if "final_info" not in key}
    assert info.keys() == expected_info.keys()
    pairs = [*zip(tensors, arrays, strict=True)]
    for key, values in expected_info.items():
        pairs += [(info[key][k], values[k]) for k in values] if key == "final_info" else [(info[key], values)]
    for tensor, array in pairs:
        expected_tensor = torch.from_numpy(array.astype(np.float32) if array.dtype == float else array)
        assert tensor.dtype == expected_tensor.dtype
        assert torch.equal(tensor.cpu(), expected_tensor)


def play_both(envs, reference, steps):
    """Play randomly, with a masked action now and then, and return how many episodes ended."""
    rng = np.random.default_rng(0)
    ended = 0
    for _ in range(steps):
        actions = sample_actions(reference.action_masks(), rng)
        actions[0] = rng.integers(reference.single_action_space.n)
        expected = reference.step(actions)
        assert_same(envs.step(torch.as_tensor(actions, device=envs.device)), expected)
        over = expected[2] | expected[3]
        ended += over.sum()
        if over.any() and envs.autoreset_mode is AutoresetMode.DISABLED:
            chosen = torch.as_tensor(over, device=envs.device)
            assert_same(
                envs.reset(options={"reset_mask": chosen}), reference.reset(options={"reset_mask": over})
            )
    return ended


SHAPED = {"reward": "shaped", "copy": False}
CASES = [
    (TITAN, SHAPED),
    (TITAN, {"perfect_information": True, "allow_repeats": True, "deals": [3, 9, 27], "num_threads": 2}),
]
SLOW_CASES = [  # The GPU's kernel is compiled again for each observation.
    *[(env_id, SHAPED) for env_id in IDS if env_id != TITAN],
    (TITAN, {"observation": "onehot", "deal_when": "stuck", "reward": "win"}),
    (TITAN, {"observation": "menu", "menu_size": 5}),
    ("solitaire/ImperialGuards-v0", {"observation": "features", "patience": 10, "copy": False}),
]


@pytest.mark.parametrize(
    ("env_id", "options"),
    [*CASES, *(pytest.param(*case, marks=pytest.mark.slow) for case in SLOW_CASES)],
    ids=str,
)
@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_same_seeds_and_actions_give_the_results_of_the_numpy_env(device, env_id, options, mode):
    envs, reference = both(
        device, env_id, autoreset_mode=mode, rules={"ranks": 5}, max_episode_steps=25, **options
    )
    assert_same(envs.reset(seed=1), reference.reset(seed=1))
    assert play_both(envs, reference, 40) >= GAMES
    assert envs.games == reference.games


def test_every_kind_of_reset_works(device):
    envs, reference = both(device, games=3, render_mode="ansi")
    reference.reset(seed=0)
    reference.step([1152] * 3)
    some = np.array([True, False, True])
    for arguments in [
        {"seed": [5, 6, 7]},
        {"options": {"deal": torch.tensor([7, 8, 2**62], device=device)}},
        {"options": {"game": Game(deal=4), "reset_mask": some}},
        {"options": {"states": reference.states}},
        {"seed": [None, 1, 2], "options": {"reset_mask": some}},
    ]:
        assert_same(envs.reset(**arguments), reference.reset(**arguments))
        play_both(envs, reference, 5)
        assert envs.render() == reference.render()
        assert envs.get_attr("game") == reference.get_attr("game")
        assert envs.action_masks().tolist() == reference.action_masks().tolist()
    reference.reset(options={"states": envs.states})
    assert reference.games == envs.games


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda envs: pickle.loads(pickle.dumps(envs))])
def test_a_copy_continues_identically_and_independently(device, clone):
    envs, reference = both(device, copy=False, max_episode_steps=8, autoreset_mode="SameStep")
    envs.reset(seed=0), reference.reset(seed=0)
    play_both(envs, reference, 5)
    play_both(clone(envs), copy.deepcopy(reference), 10)
    play_both(envs, reference, 10)


@pytest.mark.parametrize("observation", ["board", pytest.param("menu", marks=pytest.mark.slow)])
def test_an_action_out_of_range_is_an_illegal_action(device, observation):
    envs = gym.make_vec(TITAN, 4, device=device, observation=observation)
    envs.reset(seed=0)
    before = envs.games
    actions = torch.tensor([-1, envs.single_action_space.n, 2**63 - 1, -(2**63)], device=device)
    assert envs.step(actions)[4]["illegal_action"].all()
    assert envs.games == before


def test_actions_may_have_any_integer_type_and_strides_or_be_arrays(device):
    envs = gym.make_vec(TITAN, 2, device=device)
    envs.reset(seed=0)
    deals = torch.full((2, 3), 1152, device=device)
    for actions in (deals[:, 0], deals[0, :2].short(), [1152, 1152], np.full(2, 1152, np.uint16)):
        envs.step(actions)
    assert [game.stock_size for game in envs.games] == [80 - 4 * 8] * 2


def test_bad_actions_change_no_game(device):
    envs = gym.make_vec(TITAN, 2, device=device, on_illegal="raise")
    envs.reset(seed=0)
    before = envs.games
    deals = torch.full((2,), 1152, device=device)
    for actions, cause in [
        (deals.to("meta"), "the actions are on meta, and the env is on"),
        (deals[:, None], r"shape \(2,\), one for each game, not \(2, 1\)"),
        (deals.float(), "integers, not torch.float32"),
        (deals > 0, "integers, not torch.bool"),
        ([0.5, 1], "integers, not float64"),
        (deals + 1, "outside 0 to 1152"),
    ]:
        with pytest.raises(ValueError, match=cause):
            envs.step(actions)
    with pytest.raises(IllegalMoveError, match="for game 0"):
        envs.step(deals - 1)
    assert envs.games == before


def test_without_autoreset_a_game_that_is_over_stays_over(device):
    envs = gym.make_vec(
        TITAN, 1, device=device, autoreset_mode="Disabled", max_episode_steps=1, reward="shaped"
    )
    envs.reset(options={"deal": 1})
    last, reward, *_ = envs.step([1152])
    observation, no_reward, _, truncated, _ = envs.step([1152])
    assert (torch.equal(observation, last), truncated.item()) == (True, True)
    assert reward.item() > no_reward.item() == 0


@pytest.mark.parametrize("copies", [True, False])
def test_tensors_are_reused_only_on_request(device, copies):
    if device == "mps":
        pytest.skip("the tensors are always copies of the CPU's arrays")
    envs = gym.make_vec(TITAN, 2, device=device, copy=copies, autoreset_mode="SameStep")
    envs.reset(seed=0)
    results = [envs.step([1152] * 2) for _ in range(2)]
    first, second = (
        {one.data_ptr() for one in (*rest, *info.pop("final_info").values(), *info.values())}
        for *rest, info in results
    )
    assert first.isdisjoint(second) if copies else first == second


def batches_with_games_that_ended(device):
    """A tensor env and a NumPy env that reuse their outputs, each with a step that ended games 2 and 3."""
    pair = both(device, games=4, copy=False, autoreset_mode="Disabled", max_episode_steps=2)
    for envs in pair:
        envs.reset(seed=0)
        envs.step([1152] * 4)
        envs.reset(options={"reset_mask": [True, True, False, False]})
    return [(envs, envs.step([1152] * 4)) for envs in pair]


@pytest.mark.parametrize(
    "choose",
    [
        lambda terminated, truncated, info: truncated,
        lambda terminated, truncated, info: terminated,
        lambda terminated, truncated, info: info["_deal"],
    ],
    ids=["some games", "no game", "all games"],
)
def test_an_output_can_be_the_reset_mask_and_a_reset_treats_the_outputs_as_numpy_does(device, choose):
    (envs, step), (reference, expected_step) = batches_with_games_that_ended(device)
    assert step[3].tolist() == [False, False, True, True]
    found = envs.reset(options={"reset_mask": choose(*step[2:])})
    assert_same(found, reference.reset(options={"reset_mask": choose(*expected_step[2:])}))
    if device != "mps":
        assert_same(step, expected_step)
        assert torch.equal(step[4]["action_mask"].bool(), envs.action_masks())


def test_a_view_of_the_reused_observations_can_be_the_reset_mask():
    for envs, (observations, *_) in batches_with_games_that_ended("cpu"):
        flags = np.asarray(observations)[:, 0].view(np.bool_)
        flags[:] = [False, False, True, True]
        _, info = envs.reset(options={"reset_mask": flags})
        assert info["_deal"].tolist() == [False, False, True, True]


@pytest.mark.parametrize(
    "output", [lambda info: info["foundation_cards"], lambda info: info["final_info"]["foundation_cards"]]
)
def test_an_output_can_hold_the_actions(device, output):
    envs, reference = both(device, games=3, copy=False, autoreset_mode="SameStep")
    envs.reset(seed=0), reference.reset(seed=0)
    reference.step([1152] * 3)
    actions = output(envs.step([1152] * 3)[4]).fill_(1152)
    assert_same(envs.step(actions), reference.step([1152] * 3))


def test_a_reset_returns_the_tensors_that_steps_reuse(device):
    if device == "mps":
        pytest.skip("the tensors are always copies of the CPU's arrays")
    envs = gym.make_vec(TITAN, 2, device=device, copy=False)
    first, first_info = envs.reset(seed=0)
    observations, *_, info = envs.step([1152] * 2)
    assert first.data_ptr() == observations.data_ptr()
    assert first_info["action_mask"].data_ptr() == info["action_mask"].data_ptr()


@contextmanager
def torch_setting(set_value, value, default):
    set_value(value)
    try:
        yield
    finally:
        set_value(default)


TORCH_SETTINGS = {
    "inference mode": torch.inference_mode,
    "float64": lambda: torch_setting(torch.set_default_dtype, torch.float64, torch.float32),
    "another device": lambda: torch.device("meta"),
    "deterministic": lambda: torch_setting(torch.use_deterministic_algorithms, True, False),
}


@pytest.mark.parametrize("setting", TORCH_SETTINGS)
@pytest.mark.parametrize("mode", ["SameStep", "Disabled"])
def test_an_env_works_under_torchs_global_settings_and_after_them(device, setting, mode):
    with TORCH_SETTINGS[setting]():
        envs, reference = both(device, games=5, copy=False, autoreset_mode=mode, max_episode_steps=3)
        assert_same(envs.reset(seed=0), reference.reset(seed=0))
        play_both(envs, reference, 4)
        twin, twin_reference = copy.deepcopy((envs, reference))
    assert play_both(envs, reference, 4) >= 5
    assert play_both(twin, twin_reference, 4) >= 5


@pytest.mark.parametrize("setting", TORCH_SETTINGS)
def test_the_mask_wrapper_resets_some_games_after_a_step_under_torchs_global_settings(device, setting):
    envs = VectorMaskInObservation(gym.make_vec(TITAN, 2, device=device, copy=False))
    with TORCH_SETTINGS[setting]():
        envs.reset(seed=0)
        envs.reset(options={"reset_mask": [False, True]})
        envs.step([1152] * 2)
    observations, _ = envs.reset(options={"reset_mask": [True, False]})
    assert torch.equal(observations["action_mask"].bool(), envs.unwrapped.action_masks())


def test_a_subclass_and_a_users_wrapper_give_tensors_too(device):
    class Subclass(SolitaireVectorEnv):
        pass

    class Doubled(gym.vector.VectorRewardWrapper):
        def rewards(self, rewards):
            return 2 * rewards

    envs = Doubled(Subclass(2, device=device, reward="shaped", copy=False, deals=[1], patience=9))
    reference = SolitaireVectorEnv(2, reward="shaped", deals=[1])
    assert_same(envs.reset(), reference.reset())
    rewards = envs.step(torch.full((2,), 1152, device=envs.unwrapped.device))[1]
    assert rewards.tolist() == pytest.approx(2 * reference.step([1152] * 2)[1])
    assert rewards.all()


def test_the_mask_wrapper_works_with_tensors_and_the_tianshou_adapter_refuses_them(device):
    envs = VectorMaskInObservation(
        gym.make_vec(TITAN, 2, device=device, autoreset_mode="SameStep", max_episode_steps=1)
    )
    envs.reset(seed=0)
    info = envs.step([1152] * 2)[4]
    assert torch.equal(info["final_obs"]["action_mask"], info["final_info"]["action_mask"])
    observations, _ = envs.reset(options={"reset_mask": [True, False]})
    assert torch.equal(observations["action_mask"].bool(), envs.unwrapped.action_masks())
    with pytest.raises(ValueError, match="without a device"):
        TianshouVectorEnv(envs)


def test_a_device_that_cannot_be_used_gets_a_clear_error(monkeypatch):
    for name in ("nonsense", "cuda:99", "meta", 0.5):
        with pytest.raises(ValueError, match=f"torch cannot use the device {name!r}"):
            gym.make_vec(TITAN, 2, device=name)
    with pytest.raises(ValueError, match=r"10,000,000,000 games need at least .* lower num_envs"):
        gym.make_vec(TITAN, 10**10, device="cpu")
    emulate_gpu(monkeypatch)
    with monkeypatch.context() as patch:
        patch.setattr(torch, "empty", lambda *_, **__: (_ for _ in ()).throw(torch.OutOfMemoryError()))
        with pytest.raises(ValueError, match=r"2 games do not fit .* lower num_envs"):
            gym.make_vec(TITAN, 2, device="cpu", copy=False)
    monkeypatch.setitem(sys.modules, "cuda", None)
    with pytest.raises(ImportError, match=r"solitaire-env\[cuda\]"):
        SolitaireVectorEnv(2, device="cpu")


def test_without_torch_only_a_cuda_user_is_sent_to_the_cuda_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError, match=r"solitaire-env\[cuda\]"):
        SolitaireVectorEnv(2, device="cuda:1")
    for name in ("cpu", "mps"):
        with pytest.raises(ImportError, match=f"device='{name}' needs torch: pip install torch$"):
            SolitaireVectorEnv(2, device=name)


@pytest.mark.slow
def test_torch_is_imported_only_for_a_device():
    code = "import sys, solitaire_env; solitaire_env.SolitaireVectorEnv(2); print('torch' in sys.modules)"
    assert run_python(code) == "False"


def test_the_spec_can_store_a_device():
    assert '"device": "cpu"' in gym.make_vec(TITAN, 2, device=torch.device("cpu")).spec.to_json()


@needs_gpu
def test_a_cuda_graph_holds_a_whole_rollout_that_allocates_nothing():
    envs, reference = both("cuda", observation="features", copy=False, max_episode_steps=12)
    envs.reset(seed=0), reference.reset(seed=0)
    actions = torch.zeros(GAMES, dtype=torch.int64, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        allocations = torch.cuda.memory_stats()["allocation.all.allocated"]
        for _ in range(8):
            result = envs.step(actions)
        assert torch.cuda.memory_stats()["allocation.all.allocated"] == allocations
    for _ in range(3):
        graph.replay()
        assert_same(result, [reference.step(np.zeros(GAMES, int)) for _ in range(8)][-1])


@needs_gpu
def test_a_game_takes_at_most_16_kb_of_the_gpu():
    before = torch.cuda.memory_allocated()
    envs = gym.make_vec(TITAN, 8192, observation="features", device="cuda")
    assert torch.cuda.memory_allocated() - before <= 16_000 * len(envs)
