"""Training neither changes the state of the calling program nor depends on it."""

import gc
import random
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from own_networks import Everything
from support import TINY
from torch.utils._python_dispatch import TorchDispatchMode

from solitaire_agents import evaluate_agent, train_agent
from solitaire_agents.storage.weights import load_weights
from solitaire_agents.training.learner import Learner
from solitaire_env import Rules

pytestmark = pytest.mark.usefixtures("short_validation")

SHORT = Rules.of("titan", ranks=5)
RUNS = {
    "default": {"overrides": TINY},
    "own": {"overrides": TINY, "policy": Everything},
    "mlp": {"overrides": TINY, "config": "mlp"},
    "search": {
        "overrides": {"value.games": 30, "value.memory": 50, "validation.deals": 1},
        "config": "search",
    },
}


def seed_all():
    random.seed(1)
    np.random.seed(1)
    torch.manual_seed(1)


def draw():
    return random.random(), np.random.random(), torch.rand(()).item()


def trained(name):
    run = train_agent(SHORT, steps=100, **RUNS[name])
    evaluate_agent(SHORT, run, deals=1, max_episode_steps=3)
    return load_weights(run).digest()


@pytest.mark.parametrize("name", RUNS)
def test_the_callers_generators_go_on_as_if_nothing_was_trained(name):
    seed_all()
    drawn = []
    run = train_agent(SHORT, steps=300, callback=lambda _: drawn.append(draw()), **RUNS[name])
    evaluate_agent(SHORT, run, deals=1, max_episode_steps=3)
    drawn.append(draw())
    seed_all()
    assert drawn == [draw() for _ in drawn]


@contextmanager
def unusual_settings():
    torch.set_default_dtype(torch.float64)
    torch.use_deterministic_algorithms(True)
    try:
        with torch.device("meta"), torch.inference_mode():
            yield
            assert (torch.get_default_dtype(), torch.is_grad_enabled()) == (torch.float64, False)
    finally:
        torch.set_default_dtype(torch.float32)
        torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize("name", RUNS)
def test_torchs_global_settings_do_not_change_the_weights(name):
    with unusual_settings():
        digest = trained(name)
    assert digest == trained(name)


def test_training_uses_no_operation_that_mps_lacks():
    used = set()

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            used.add(operation.overloadpacket.__name__.strip("_"))
            return operation(*args, **kwargs or {})

    with Recorder():
        train_agent(SHORT, steps=1, overrides=TINY)
    assert "addmm" in used
    assert not used & {"put", "take"}


@pytest.mark.parametrize("name", RUNS)
def test_a_learner_is_freed_without_the_garbage_collector(name):
    gc.collect()
    gc.disable()
    try:
        train_agent(SHORT, steps=1, **RUNS[name])
        assert not [one for one in gc.get_objects() if issubclass(type(one), Learner)]
    finally:
        gc.enable()
