"""The settings that the configs of `CardNetwork` use: the log barrier, the step cost and the compiler."""

import pytest
import torch
from learners import new_learner
from support import TINY

from solitaire_agents.networks import Minibatch, ppo_loss


def terms_for(logits, log_barrier_weight):
    """The loss of one step that played action 0, with no advantage. Action 3 is masked."""
    zero = torch.zeros(1)
    batch = Minibatch(
        observations=zero,
        masks=torch.tensor([[True, True, True, False]]),
        actions=zero.long(),
        log_probs=zero,
        advantages=zero,
        returns=zero,
        clip_range=0.2,
        entropy_weight=torch.tensor(0.01),
        log_barrier_weight=log_barrier_weight,
        metrics={},
    )
    return ppo_loss(lambda observations, masks: (logits, zero), batch)


def test_the_log_barrier_raises_an_unlikely_action_and_the_entropy_does_not():
    logits = torch.tensor([[0.0, 0.0, -30.0, 5.0]], requires_grad=True)
    terms = terms_for(logits, torch.tensor(0.03))
    [barrier] = torch.autograd.grad(terms["weighted_log_barrier"], logits, retain_graph=True)
    [entropy] = torch.autograd.grad(terms["weighted_entropy_loss"], logits)
    assert barrier[0].tolist() == pytest.approx([0.005, 0.005, -0.01, 0])
    assert entropy.abs().max() < 1e-6


@pytest.mark.parametrize(("weight", "is_logged"), [(0, False), ([0, 0.01], True)])
def test_the_log_barrier_is_a_term_only_if_it_is_set(weight, is_logged):
    metrics = new_learner("titan", TINY | {"ppo.log_barrier": weight}).learn(0, 0.5).metrics
    assert (metrics.get("train/weighted_log_barrier", 0) > 0) == is_logged


def test_the_step_cost_lowers_the_advantages_and_not_the_logged_rewards():
    rollouts = []
    for cost in (0, 0.25):
        learner = new_learner("titan", TINY | {"ppo.step_cost": cost, "ppo.gae_lambda": 0})
        learner.learn(0, 0.0)
        rollouts.append(learner.rollout)
    free, costly = rollouts
    assert torch.equal(free.rewards, costly.rewards)
    torch.testing.assert_close(free.advantages - costly.advantages, 0.25 * ~free.is_over[:-1])


@pytest.mark.slow
def test_the_card_network_compiles_to_one_graph_for_playing_and_one_for_learning(monkeypatch):
    graphs = []

    def keep_graph(graph, inputs):
        graphs.append(graph)
        return graph

    compile_module = torch.compile
    monkeypatch.setattr(
        torch,
        "compile",
        lambda module, backend, **options: compile_module(module, backend=keep_graph, **options),
    )
    settings = {"ppo.policy": "cards", "ppo.games": 4, "ppo.rollout_steps": 2, "compiler": "inductor"}
    learner = new_learner("titan", settings)
    for _ in range(2):
        learner.learn(0, 0.0)
    assert len(graphs) == 2
