import json
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from learners import new_learner
from support import ROOT, SOLITAIRE, TINY, read_lines
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from solitaire_agents import afterstates, compare_agents, evaluate_agent, train_agent
from solitaire_agents.search.rating import NetworkValue
from solitaire_agents.storage.config import load_config
from solitaire_agents.storage.weights import load_weights
from solitaire_agents.training.value import network_inputs
from solitaire_env import Rules, Simulator

SHORT = Rules.of("titan", ranks=6)
TINY_VALUE = {"value.games": 10, "value.memory": 500, "validation.deals": 4, "validation.times": 1}


def last(folder):
    return load_weights(Path(folder) / "last.safetensors")


def curve(folder):
    return json.loads((Path(folder) / "curve.json").read_text())["points"]


@pytest.mark.slow
def test_training_learns_and_leaves_a_whole_run():
    rules = Rules.of("imperial-guards", ranks=8)
    settings = TINY | {"ppo.games": 128, "ppo.batch_size": 256, "validation.deals": 50, "validation.times": 2}
    untrained = train_agent(rules, steps=1, overrides=settings | {"ppo.learning_rate": 0})
    run = train_agent(rules, steps=60_000, overrides=settings)
    before, after = (
        evaluate_agent(rules, folder, deals=100, split="validation").wins for folder in (untrained, run)
    )
    assert after >= max(before + 30, 50)
    assert run == Path("runs/imperial-guards-2")
    assert "torch" in json.loads((run / "run.json").read_text())["versions"]
    best = max(point.get("validation_win_rate", 0) for point in curve(run))
    assert evaluate_agent(rules, run, deals=50, split="validation").win_rate == best
    logged = EventAccumulator(str(run / "tensorboard")).Reload().Scalars("validation_win_rate")
    assert logged[-1].value == pytest.approx(curve(run)[-1]["validation_win_rate"])


@pytest.mark.parametrize(("config", "settings"), [("titan", TINY), ("mlp", TINY), ("search", TINY_VALUE)])
def test_a_seed_and_its_stored_config_give_the_same_weights(config, settings):
    first = train_agent(SHORT, config=config, steps=300, seed=1, overrides=settings)
    again, other = (train_agent(SHORT, config=first / "config.toml", seed=seed) for seed in (1, 2))
    assert last(first).digest() == last(again).digest() != last(other).digest()


def test_plain_mlp_weights_play_as_the_model_does():
    run = train_agent(SHORT, config="mlp", steps=512, overrides=TINY)
    for name, agent in {"a": run, "b": run / "model.zip"}.items():
        evaluate_agent(SHORT, agent, deals=5, max_episode_steps=20, out=name)
    assert read_lines("a")[1:] == read_lines("b")[1:]


def test_the_search_computes_the_value_that_torch_learns():
    rules = Rules()
    learner = new_learner("search", {})
    learner.restore(load_weights(ROOT / "agents/weights/search-titan.safetensors"))
    sim = Simulator(rules)
    boards = afterstates(rules, sim.observe(sim.start(range(1_000_000, 1_000_005))).observations).boards
    expected = learner.module(*map(torch.as_tensor, network_inputs(rules, boards))).detach()
    np.testing.assert_allclose(NetworkValue(rules, learner.weights().tensors)(boards), expected, atol=1e-4)


@pytest.mark.slow
def test_a_killed_run_goes_on_with_its_optimiser_and_schedules():
    settings = [f"--set={key}={value}" for key, value in (TINY | {"checkpoint_seconds": 0}).items()]
    process = subprocess.Popen([*SOLITAIRE, "train", "titan", "--steps", "12800", "--out", "run", *settings])
    while process.poll() is None and not (Path("run/last.safetensors").exists() and len(curve("run")) > 3):
        time.sleep(0.01)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    assert 0 < last("run").notes["steps"] < 12_800
    train_agent("titan", out="run", resume=True)
    assert [point["steps"] for point in curve("run")] == list(range(256, 12_801, 256))
    assert last("run").tensors["optimiser.1.step"] == 12_800 / 128
    rates = EventAccumulator("run/tensorboard").Reload().Scalars("train/learning_rate")
    assert rates[-1].step == 12_800
    assert [rate.value for rate in rates] == pytest.approx(
        [
            load_config("titan", "titan", {}).ppo.learning_rate[0] * (1 - (rate.step - 256) / 12_800)
            for rate in rates
        ]
    )


def test_other_seeds_and_resumed_runs_get_deals_of_their_own():
    openings = [
        bytes(board)
        for seed, resumes in [(0, 0), (1, 0), (0, 1)]
        for board in new_learner("titan", TINY | {"seed": seed}, resumes).envs.reset()[0].numpy()
    ]
    assert len(set(openings)) == 3 * 16


@pytest.mark.slow
@pytest.mark.xdist_group("ray")
def test_several_seeds_train_here_or_on_ray_and_compare_as_a_group(ray_address):
    for out, where in {"here": {}, "ray": {"ray": ray_address}}.items():
        train_agent(SHORT, steps=512, seeds=[0, 1], overrides=TINY, out=out, **where)
    assert last("here/seed-1").digest() == last("ray/seed-1").digest() != last("ray/seed-0").digest()
    comparison = compare_agents(None, ["here", "random"], deals=20)
    rates = [result.win_rate for result in comparison.results.values()][:2]
    [group] = comparison.to_dict()["seed_groups"]
    assert (group["mean"], group["std"]) == pytest.approx((np.mean(rates), np.std(rates, ddof=1)))
    assert comparison.plot().axes[1].get_xlabel() == "training steps"


@pytest.mark.parametrize(("player", "config"), [("ppo", "titan"), ("cards", "cards")])
def test_training_can_start_from_the_shipped_weights(player, config):
    settings = TINY | {"start_from": player, "ppo.learning_rate": 0}
    run = train_agent("titan", config=config, steps=1, overrides=settings)
    shipped = load_weights(ROOT / f"agents/weights/{player}-titan.safetensors")
    assert load_weights(run).digest() == shipped.digest()


def test_a_run_is_replaced_only_on_request():
    before = last(train_agent(SHORT, steps=1, overrides=TINY, out="run")).digest()
    for change, cause in [
        ({}, "already holds a run"),
        ({"resume": True, "seed": 5}, "different seed"),
        ({"overwrite": True, "device": "nonsense"}, "cannot use the device"),
    ]:
        with pytest.raises((ValueError, FileExistsError), match=cause):
            train_agent(SHORT, steps=1, overrides=TINY, out="run", **change)
    assert last("run").digest() == before
    assert (
        last(train_agent(SHORT, steps=1, seed=5, overrides=TINY, out="run", overwrite=True)).digest()
        != before
    )


@pytest.mark.parametrize("name", [path.stem for path in (ROOT / "configs").glob("*.toml")])
def test_every_shipped_config_loads(name):
    assert load_config(name, "titan", {}).algorithm == ("value" if "search" in name else "ppo")


def test_a_config_opens_as_people_save_it():
    Path("mine.toml").write_text(
        "# mine\r\nminutes = 2\r\n\r\n[ppo]\r\nentropy = 0.5\r\n", "utf-8-sig", newline=""
    )
    config = load_config("mine.toml", "imperial-guards", {"ppo.gamma": 0.9})
    assert (config.steps, config.minutes, config.ppo.entropy, config.ppo.gamma) == (None, 2, (0.5, 0.5), 0.9)
    assert config.ppo.max_episode_steps == load_config("imperial-guards", "titan", {}).ppo.max_episode_steps
