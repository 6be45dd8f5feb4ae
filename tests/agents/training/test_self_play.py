"""A value's self-play gives the same weights on any workers, and survives their loss."""

import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from support import SOLITAIRE

from solitaire_agents import train_agent
from solitaire_agents.storage.config import load_config
from solitaire_agents.storage.weights import load_weights, shipped_weights
from solitaire_agents.training.self_play import play_deals
from solitaire_agents.training.value import network_inputs
from solitaire_env import Rules, permute

SHORT = Rules.of("titan", ranks=7)
SETTINGS = {"value.games": 7, "value.memory": 100, "value.batch_size": 32, "validation.deals": 1}
DEALS = list(range(5_000_000, 5_000_006))


def trained(out, **where):
    run = train_agent(SHORT, config="search", steps=200, overrides=SETTINGS, out=out, **where)
    return load_weights(run / "last.safetensors").digest()


def play(rules, deals):
    config = load_config("search", "titan", {}).value
    return play_deals(rules, config, shipped_weights("search", rules).tensors, deals)


@pytest.mark.parametrize("rules", [Rules.of("titan"), Rules.of("imperial-guards", deal_when="stuck")])
def test_a_game_does_not_depend_on_the_others_in_its_job(rules):
    alone = [play(rules, [deal]) for deal in DEALS]
    for together, parts in zip(play(rules, DEALS), zip(*alone, strict=True), strict=True):
        assert len(together) >= len(DEALS)
        np.testing.assert_array_equal(together, np.concatenate(parts))


@pytest.mark.slow
@pytest.mark.xdist_group("ray")
@pytest.mark.usefixtures("running_workers")
def test_workers_and_ray_give_the_same_weights_and_allow_a_callback(ray_address):
    points = []
    digest = trained("here")
    assert trained("workers", workers=2, callback=points.append) == digest
    assert len(points) > 3
    assert trained("ray", ray=ray_address) == digest


@pytest.mark.slow
@pytest.mark.parametrize("event", ["a killed worker", "Ctrl-C"])
def test_an_interrupted_run_keeps_its_checkpoint_and_resumes(event):
    flags = [f"--set={key}={value}" for key, value in SETTINGS.items()]
    line = "train titan --config search --minutes 10 --workers 2 --out run"
    process = subprocess.Popen(
        [*SOLITAIRE, *line.split(), *flags], start_new_session=True, stderr=subprocess.PIPE, text=True
    )
    while process.poll() is None and not Path("run/last.safetensors").exists():
        time.sleep(0.05)
    workers = [one for one in psutil.Process(process.pid).children() if "LokyProcess" in str(one.cmdline())]
    assert len(workers) == 2
    if event == "Ctrl-C":
        os.killpg(process.pid, signal.SIGINT)
    else:
        workers[0].kill()
    errors = process.communicate(timeout=120)[1]
    assert process.returncode == (130 if event == "Ctrl-C" else 2)
    assert "Traceback" not in errors
    assert not any(worker.is_running() for worker in workers)
    steps = load_weights(Path("run/last.safetensors")).notes["steps"]
    train_agent("titan", out="run", steps=steps + 1, resume=True)
    assert load_weights(Path("run/last.safetensors")).notes["steps"] > steps > 0


def test_the_values_inputs_ignore_suits_and_column_order_so_augmentation_adds_nothing():
    rules = Rules.of("titan")
    boards = play(rules, DEALS).siblings[:, 0]
    twins = permute(rules, boards, suits=[3, 2, 1, 0], columns=[3, 0, 7, 1, 6, 2, 5, 4]).boards
    assert (twins != boards).any(axis=1).all()
    for first, second in zip(network_inputs(rules, boards), network_inputs(rules, twins), strict=True):
        np.testing.assert_allclose(first, second, atol=1e-4)
