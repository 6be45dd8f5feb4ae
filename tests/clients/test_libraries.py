"""RLlib, Tianshou, TorchRL and JAX run the snippets of docs/libraries.md. `make test-clients` runs these."""

import runpy

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import data_equivalence
from support import ROOT, snippets
from torch.optim.optimizer import register_optimizer_step_post_hook

from solitaire_env import MaskInObservation

_, *SECTIONS = (ROOT / "docs" / "libraries.md").read_text().split("\n## ")
SNIPPETS = {section.split()[0]: snippets(section) for section in SECTIONS}


def trained(library):
    """Run the snippet for the menu and then the one with masks. Yield the global variables after each."""
    names = {"__name__": "snippet"}
    gradients = []

    def watch(optimiser, *_):
        weights = optimiser.param_groups[0]["params"]
        gradients.append(sum(float(weight.grad.abs().sum()) for weight in weights if weight.grad is not None))

    on_the_menu, with_masks = SNIPPETS[library]
    for snippet in (on_the_menu, with_masks):
        gradients.clear()
        with register_optimizer_step_post_hook(watch):
            exec(compile(snippet, "libraries.md", "exec"), names)
        assert len(gradients) >= 4
        assert all(0 < gradient < np.inf for gradient in gradients)
        yield dict(names)


@pytest.fixture(autouse=True)
def _seeded():
    np.random.seed(0)
    torch.manual_seed(0)


def test_every_section_of_the_page_is_tested():
    """test_documents.py runs the sections before RLlib's."""
    assert list(SNIPPETS) == ["Stable-Baselines3", "RLlib", "Tianshou", "TorchRL", "JAX"]


def test_rllib_trains_on_a_cluster_that_stays_on_loopback(ray_address):
    """Without the fixture's cluster, RLlib would start its own, which is not restricted to loopback."""
    import ray

    assert ray.is_initialized()
    assert ray_address.startswith("127.0.0.1:")
    for names in trained("RLlib"):
        played = names["result"]["env_runners"]
        faults = names["result"]["fault_tolerance"]
        assert played["num_env_steps_sampled"] >= names["config"].train_batch_size_per_learner
        assert played["episode_return_max"] > 0
        assert (faults["num_healthy_workers"], faults["num_remote_worker_restarts"]) == (1, 0)
    assert ray.get_runtime_context().gcs_address == ray_address
    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]


def test_tianshou_trains_on_the_batch_and_on_single_envs():
    from tianshou.env import DummyVectorEnv

    for names in trained("Tianshou"):
        collector = names["collector"]
        steps, _ = collector.buffer.sample(0)
        assert (len(steps), steps.info.illegal_action.any()) == (2048, False)
        assert len(set(steps.info.deal)) > 16
        collector.reset()
        # To collect a number of episodes, the collector steps only some of the envs.
        assert collector.collect(n_episode=20).n_collected_episodes == 20
    assert steps.obs.mask[np.arange(2048), steps.act].all()

    def single():
        env = gym.make("solitaire/Titan-v0", 100, observation="onehot", on_illegal="raise")
        return MaskInObservation(env, observation_key="obs", mask_key="mask")

    envs = DummyVectorEnv([single] * 4)
    collector = names["Collector"](collector.policy, envs)
    assert collector.collect(n_episode=4, reset_before_collect=True).n_collected_steps > 4


def test_torchrl_trains_on_the_batch_and_takes_an_id():
    from torchrl.envs import check_env_specs

    menu, masked = trained("TorchRL")
    check_env_specs(menu["one_game"])
    for rollout in (menu["rollout"], masked["rollout"]):
        ended = rollout["next", "done"][:, :-1, 0]
        same = (rollout["observation"][:, 1:] == rollout["next", "observation"][:, :-1]).all(dim=-1)
        assert ended.any()
        assert torch.equal(same, ~ended)
    assert rollout["mask"].gather(-1, rollout["action"][..., None]).all()


@pytest.fixture(scope="module")
def jax_recipe():
    names = {"__name__": "snippet"}
    exec(compile("\n".join(SNIPPETS["JAX"]), "libraries.md", "exec"), names)
    return names


def test_jax_rollouts_equal_a_numpy_loop_with_the_same_actions(jax_recipe):
    import jax

    first = [jax_recipe[name] for name in ("observations", "actions", "rewards", "dones")]
    _, second = jax_recipe["rollout"](jax_recipe["weights"], jax_recipe["current"], jax.random.key(1))
    observations, actions, rewards, dones = map(np.concatenate, zip(first, second, strict=True))
    envs = gym.make_vec(jax_recipe["envs"].spec)
    expected, _ = envs.reset(seed=0)
    for step in range(256):
        assert np.array_equal(observations[step], expected)
        expected, reward, terminated, truncated, _ = envs.step(actions[step])
        assert np.array_equal(rewards[step], reward.astype(np.float32))
        assert np.array_equal(dones[step], terminated | truncated)
    assert dones.any(axis=0).all()


def test_a_jax_step_returns_the_action_masks_and_does_not_work_under_vmap(jax_recipe):
    import jax

    envs = gym.make_vec("solitaire/Titan-v0", 4, autoreset_mode="SameStep", on_illegal="raise")
    step = jax_recipe["jax_step"](envs)
    masks = envs.reset(seed=0)[1]["action_mask"].view(bool)
    masks, _ = jax.lax.scan(lambda masks, _: (step(masks.argmax(axis=1))[1], None), masks, length=50)
    assert np.array_equal(jax.block_until_ready(masks), envs.action_masks())
    assert all(game.stock_size < 80 for game in envs.games)
    with pytest.raises(ValueError, match="vmap"):
        jax.vmap(step)(np.zeros((2, 4), np.int32))


def test_jax_arrays_give_the_same_results_as_numpy_arrays():
    import jax.numpy as jnp

    results = runpy.run_path(ROOT / "tests" / "envs" / "test_array_libraries.py")["results"]
    assert data_equivalence(results(jnp.array), results(np.array), exact=True)
