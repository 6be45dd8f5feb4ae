"""`MenuPolicy`, in the unmodified algorithms of SB3."""

import itertools
import pickle

import cloudpickle
import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import A2C, PPO
from stable_baselines3.common.torch_layers import NatureCNN
from stable_baselines3.common.vec_env import VecFrameStack
from support import MENU_IDS, TITAN, read_lines

from solitaire_agents import evaluate_agent, make_agent
from solitaire_agents.sb3 import MenuPolicy, SolitaireVecEnv
from solitaire_env import split_menu

TITAN_MENU = "solitaire/TitanMenu-v0"


def menu_games(count=4, **options):
    return SolitaireVecEnv("titan", count, observation="menu", reward="shaped", **options)


def opinionated_policy(env):
    """An untrained policy whose logits differ clearly between rows."""
    return PPO(MenuPolicy, env, seed=0, policy_kwargs={"ortho_init": False}).policy


def probabilities(policy, observations, masks=None):
    return policy.get_distribution(torch.as_tensor(observations), masks).distribution.probs.detach()


def assert_training_changes_every_weight(model):
    before = {name: tensor.clone() for name, tensor in model.policy.state_dict().items()}
    model.learn(32)
    for name, tensor in model.policy.state_dict().items():
        assert tensor.isfinite().all()
        assert not tensor.equal(before[name]), name


@pytest.mark.parametrize("algorithm", [PPO, A2C, MaskablePPO])
@pytest.mark.parametrize("batched", [False, True])
def test_each_algorithm_trains_saves_and_loads(algorithm, batched):
    env = menu_games(max_episode_steps=10) if batched else gym.make(TITAN_MENU, max_episode_steps=10)
    settings = {} if algorithm is A2C else {"batch_size": 16, "n_epochs": 1}
    model = algorithm(MenuPolicy, env, n_steps=16, seed=0, **settings)
    assert_training_changes_every_weight(model)

    model.save("model.zip")
    loaded = algorithm.load("model.zip", env=env)
    observations = menu_games().reset()
    assert probabilities(loaded.policy, observations).equal(probabilities(model.policy, observations))
    assert_training_changes_every_weight(loaded)


@pytest.mark.parametrize(("env_id", "menu_size"), list(zip(MENU_IDS, itertools.cycle([1, 3, 8, 20, 128]))))
def test_any_variant_and_menu_size_trains_and_is_evaluated(env_id, menu_size):
    env = gym.make(env_id, menu_size=menu_size)
    model = PPO(MenuPolicy, env, n_steps=16, batch_size=16, n_epochs=1, seed=0).learn(16)
    evaluate_agent(env.unwrapped.rules, model, deals=2, split="validation", max_episode_steps=10, out="games")
    assert read_lines("games")[0]["env_options"]["menu_size"] == menu_size


def test_a_model_its_policy_and_its_zip_play_the_same_games_also_after_pickling():
    model = PPO(MenuPolicy, menu_games(), seed=0)
    model.save("model.zip")
    sent = pickle.loads(cloudpickle.dumps(make_agent(model, "titan")))  # Workers receive it like this.
    for name, agent in {"model": model, "policy": model.policy, "zip": "model.zip", "sent": sent}.items():
        evaluate_agent("titan", agent, deals=4, split="validation", max_episode_steps=40, out=name)
        assert read_lines(name)[1:] == read_lines("model")[1:]


@pytest.mark.parametrize("net_arch", [[16], {"pi": [16, 8, 4]}, {"pi": [8], "vf": [4, 4]}])
def test_a_policy_with_other_layers_is_saved_and_loaded_alone(net_arch):
    env = menu_games()
    keywords = {"net_arch": net_arch, "activation_fn": torch.nn.Tanh}
    policy = PPO(MenuPolicy, env, policy_kwargs=keywords).policy
    assert sum(tensor.numel() for tensor in policy.parameters()) < 2000
    policy.save("policy.pth")
    observations = env.reset()
    assert probabilities(MenuPolicy.load("policy.pth"), observations).equal(
        probabilities(policy, observations)
    )


@pytest.mark.parametrize(
    ("keywords", "optimiser", "settings"),
    [
        ({}, torch.optim.Muon, {"adjust_lr_fn": "match_rms_adamw", "weight_decay": 0}),
        (
            {"optimizer_kwargs": {"weight_decay": 0.03}},
            torch.optim.Muon,
            {"adjust_lr_fn": "match_rms_adamw", "weight_decay": 0.03},
        ),
        ({"optimizer_class": torch.optim.Adam}, torch.optim.Adam, {"eps": 1e-5}),
    ],
    ids=["default", "muon-settings", "adam"],
)
def test_the_optimiser_can_be_chosen_and_is_restored_from_a_zip(keywords, optimiser, settings):
    model = PPO(MenuPolicy, menu_games(), policy_kwargs=keywords)
    model.save("model.zip")
    for found in (model.policy.optimizer, PPO.load("model.zip").policy.optimizer):
        assert type(found) is optimiser
        assert settings.items() <= found.param_groups[0].items()


def test_reordering_the_rows_reorders_the_probabilities_and_keeps_the_value():
    policy = opinionated_policy(menu_games())
    observations = torch.randn(5, 177)
    order = torch.tensor([3, 0, 7, 1, 6, 2, 5, 4])
    menu = split_menu(observations)
    reordered = torch.cat([menu.rows[:, order].flatten(1), menu.context], dim=1)
    assert not torch.allclose(probabilities(policy, reordered), probabilities(policy, observations))
    torch.testing.assert_close(
        probabilities(policy, reordered), probabilities(policy, observations)[:, order]
    )
    torch.testing.assert_close(policy.predict_values(reordered), policy.predict_values(observations))


def test_repeated_rows_change_nothing_so_the_weights_fit_another_menu_size():
    small = menu_games(16, menu_size=16)
    large = menu_games(16, menu_size=25)
    policy = opinionated_policy(small)
    large_policy = PPO(MenuPolicy, large, seed=0).policy
    large_policy.load_state_dict(policy.state_dict())
    expected = probabilities(policy, small.reset())
    found = probabilities(large_policy, large.reset())
    torch.testing.assert_close(found[:, :16], expected)
    assert found[~large.action_masks()].sum() == 0


def test_a_mask_may_allow_only_a_repeated_row():
    env = menu_games(menu_size=32)
    policy = opinionated_policy(env)
    observations = env.reset()
    assert not env.action_masks()[:, -1].any()
    masks = np.tile(np.arange(32) == 31, (4, 1))
    actions, _ = policy.predict(observations, deterministic=True, action_masks=masks)
    assert actions.tolist() == [31] * 4


@pytest.mark.parametrize(
    "make_env",
    [
        lambda: gym.make(TITAN),
        lambda: gym.make("CartPole-v1"),
        lambda: gym.make("Pendulum-v1"),
        lambda: VecFrameStack(menu_games(), 2),
    ],
    ids=["board", "other-env", "continuous-actions", "stacked-frames"],
)
def test_other_spaces_are_refused(make_env):
    with pytest.raises(ValueError, match="MenuPolicy needs the 'menu' observation"):
        PPO(MenuPolicy, make_env())


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"policy_kwargs": {"features_extractor_class": NatureCNN}}, "features extractor"),
        ({"policy_kwargs": {"net_arch": []}}, "at least one hidden layer"),
        ({"policy_kwargs": {"net_arch": {"pi": [8], "qf": [8]}}}, "net_arch key"),
    ],
)
def test_unsupported_settings_are_refused(keywords, message):
    with pytest.raises(ValueError, match=message):
        PPO(MenuPolicy, menu_games(), **keywords)


class Deterministic(torch.nn.Module):
    """The wrapper of SB3's guide to exporting."""

    def __init__(self, policy):
        super().__init__()
        self.policy = policy

    def forward(self, observations):
        return self.policy(observations, deterministic=True)


def two_batches():
    env = menu_games(16)
    env.seed(0)
    return torch.as_tensor(env.reset()), torch.as_tensor(env.reset())


@pytest.mark.filterwarnings("ignore")
def test_a_traced_policy_gives_the_same_results_in_other_positions():
    policy = Deterministic(opinionated_policy(menu_games()))
    example, others = two_batches()
    torch.testing.assert_close(torch.jit.trace(policy, example)(others), policy(others))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_the_network_gives_the_same_results_in_onnx():
    onnxruntime = pytest.importorskip("onnxruntime")
    network = opinionated_policy(menu_games()).mlp_extractor.eval()
    example, others = two_batches()
    torch.onnx.export(network, (example,), "menu.onnx", input_names=["observations"], verbose=False)
    found = onnxruntime.InferenceSession("menu.onnx").run(None, {"observations": others.numpy()})
    torch.testing.assert_close(tuple(map(torch.tensor, found)), network(others))
