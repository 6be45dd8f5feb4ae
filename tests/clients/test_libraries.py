"""RLlib, Tianshou and TorchRL train by the snippets of docs/libraries.md. `make test-clients` runs these."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from support import ROOT, snippets
from torch.optim.optimizer import register_optimizer_step_post_hook

from solitaire_env import MaskInObservation

_, *SECTIONS = (ROOT / "docs" / "libraries.md").read_text().split("\n## ")
SNIPPETS = {section.split()[0]: snippets(section) for section in SECTIONS}


def trained(library):
    """Run the snippet for the menu and then the one with masks, and give the names that each leaves."""
    names, gradients = {"__name__": "snippet"}, []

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


def test_no_section_of_the_page_goes_untested():
    assert list(SNIPPETS) == ["RLlib", "Tianshou", "TorchRL"]


def test_rllib_trains_on_a_cluster_that_stays_on_loopback(ray_address):
    """RLlib would start a Ray of its own, unconfined, if it did not find the fixture's."""
    import ray

    assert ray.is_initialized()
    assert ray_address.startswith("127.0.0.1:")
    for names in trained("RLlib"):
        played, faults = names["result"]["env_runners"], names["result"]["fault_tolerance"]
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
        assert collector.collect(n_episode=20).n_collected_episodes == 20  # which leaves games out
    assert steps.obs.mask[np.arange(2048), steps.act].all()

    def single():
        env = gym.make("solitaire/Titan-v0", 100, observation="onehot", on_illegal="raise")
        return MaskInObservation(env, observation_key="obs", mask_key="mask")

    envs = DummyVectorEnv([single] * 4)
    policy = collector.policy
    assert (
        names["Collector"](policy, envs).collect(n_episode=4, reset_before_collect=True).n_collected_steps > 4
    )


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
