"""A run is never lost to a mistake, a signal or a second writer."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from support import SOLITAIRE, TINY

from solitaire_agents import train_agent
from solitaire_agents.storage.weights import load_weights
from solitaire_env import Rules

pytestmark = pytest.mark.usefixtures("short_validation")

FLAGS = " ".join(f"--set={key}={value}" for key, value in TINY.items())


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "flags", ["--workers 0", "--ray auto", "--set start_from=nowhere", "--config mlp --set start_from=ppo"]
)
def test_nothing_is_removed_until_the_new_run_can_start(solitaire, monkeypatch, flags):
    before = contents(train_agent("titan", steps=1, overrides=TINY, out="run"))
    monkeypatch.setitem(sys.modules, "ray", None)
    assert solitaire(f"train titan --steps 1 --out run --overwrite {FLAGS} {flags}").status == 2
    assert contents("run") == before


@pytest.mark.parametrize(
    ("config", "settings", "optimiser"),
    [
        ("titan", TINY, torch.optim.Adam),
        ("search", {"value.games": 1, "value.memory": 50}, torch.optim.AdamW),
    ],
)
def test_nothing_is_removed_until_the_new_run_has_taken_a_gradient_step(
    monkeypatch, config, settings, optimiser
):
    before = contents(train_agent("titan", steps=1, overrides=TINY, out="run"))
    monkeypatch.setattr(optimiser, "step", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train_agent(Rules(ranks=5), config=config, steps=999, overrides=settings, out="run", overwrite=True)
    assert contents("run") == before


@pytest.mark.parametrize(("old_seeds", "start"), [(None, "run"), ([0, 1], "run/seed-0/best.safetensors")])
def test_later_seeds_start_from_the_weights_of_the_run_that_they_replaced(old_seeds, start):
    train_agent("titan", steps=1, seeds=old_seeds, overrides=TINY, out="run")
    digest = load_weights(start).digest()
    settings = TINY | {"start_from": start}
    train_agent("titan", steps=1, seeds=[1], overrides=settings, out="unbroken")
    with pytest.raises(ZeroDivisionError):
        train_agent(
            "titan",
            steps=1,
            seeds=[0, 1],
            overrides=settings,
            out="run",
            overwrite=True,
            callback=lambda _: 1 / 0,
        )
    train_agent("titan", out="run", resume=True)
    assert load_weights("run/seed-1").digest() == load_weights("unbroken/seed-1").digest() != digest
    assert not list(Path("run").rglob(".*"))


def test_overwriting_keeps_a_users_copy_of_a_seed():
    train_agent("titan", steps=1, seeds=[0], overrides=TINY, out="run")
    before = contents(shutil.copytree("run/seed-0", "run/seed-0-old"))
    train_agent("titan", steps=1, overrides=TINY, out="run", overwrite=True)
    assert contents("run/seed-0-old") == before


def test_a_path_named_like_the_shipped_weights_is_a_path_also_after_resuming():
    own = load_weights(train_agent("titan", steps=1, overrides=TINY, out="ppo")).digest()
    settings = TINY | {"start_from": Path("ppo"), "ppo.learning_rate": 0}
    run = train_agent("titan", steps=1, overrides=settings)
    train_agent("titan", steps=512, overrides=settings, out=run, resume=True)
    again = train_agent("titan", config=run / "config.toml", steps=1)
    assert load_weights(run).digest() == load_weights(again).digest() == own


def test_another_tools_folder_is_never_overwritten():
    Path("theirs").mkdir()
    for name in ("run.json", "model.zip", "config.toml"):
        Path("theirs", name).write_text("{}")
    before = contents("theirs")
    with pytest.raises(FileExistsError, match="not a run's folder"):
        train_agent("titan", steps=1, overrides=TINY, out="theirs", overwrite=True)
    assert contents("theirs") == before


def test_an_overwritten_run_leaves_no_seed_behind():
    train_agent("titan", steps=1, seeds=[0, 1], overrides=TINY, out="run")
    train_agent("titan", steps=1, seeds=[2], overrides=TINY, out="run", overwrite=True)
    assert [path.parent.name for path in Path("run").rglob("best.safetensors")] == ["seed-2"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stop", "flags", "runs"),
    [(signal.SIGTERM, "", ["run"]), (signal.SIGINT, "--seeds 0,1 --workers 2", ["run/seed-0", "run/seed-1"])],
)
def test_a_signal_saves_every_run_and_a_second_writer_is_refused(solitaire, stop, flags, runs):
    line = f"train titan --minutes 10 --out run --set checkpoint_seconds=999 {FLAGS} {flags}"
    process = subprocess.Popen([*SOLITAIRE, *line.split()], start_new_session=True)
    try:
        while process.poll() is None and not all(Path(run, "tensorboard").exists() for run in runs):
            time.sleep(0.05)
        second = solitaire(f"train titan --steps 1 --out run --overwrite {FLAGS}")
    finally:
        os.killpg(process.pid, stop)
    assert process.wait() == 128 + stop
    assert (second.status, "another command is writing" in second.err) == (2, True)
    for run in runs:
        assert json.loads(Path(run, "curve.json").read_text())["points"][-1]["steps"] > 0
        assert Path(run, "last.safetensors").exists()


def test_runs_in_threads_get_a_folder_each():
    with ThreadPoolExecutor(3) as pool:
        folders = list(
            pool.map(lambda seed: train_agent("titan", steps=1, seed=seed, overrides=TINY), range(3))
        )
    assert sorted(folder.name for folder in folders) == ["titan-1", "titan-2", "titan-3"]


def test_a_saved_model_has_the_runs_learning_rate_and_first_entropy_coefficient():
    schedules = {"ppo.learning_rate": [0.004, 0.002], "ppo.entropy": [0.02, 0]}
    model = MaskablePPO.load(train_agent("titan", steps=512, overrides=TINY | schedules) / "model.zip")
    assert (model.lr_schedule(1), model.lr_schedule(0)) == pytest.approx((0.004, 0.002))
    assert model.ent_coef == 0.02


def test_paths_and_numpy_types_are_taken_as_their_plain_forms():
    first = train_agent("titan", steps=1, overrides=TINY)
    settings = {"start_from": first, "ppo.gamma": np.float32(0.5), "ppo.entropy": np.array([0.5, 0.25])}
    run = train_agent("titan", steps=np.int64(1), seeds=np.arange(1), overrides=TINY | settings)
    assert 'start_from = "runs/titan-1"' in (run / "seed-0" / "config.toml").read_text()


@pytest.mark.parametrize("setting", ["steps=true", "ppo.clip_range=1e300", "ppo.entropy=[true,0]"])
def test_a_setting_that_makes_no_sense_is_refused(solitaire, setting):
    result = solitaire(f"train titan {FLAGS} --set steps=1 --set {setting}")
    assert (result.status, Path("runs").exists()) == (2, False)


def test_a_lack_of_memory_names_the_settings_to_lower(monkeypatch):
    monkeypatch.setattr(torch.optim.Adam, "step", lambda _: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(ValueError, match=r"cpu ran out of memory; lower ppo\.games"):
        train_agent("titan", steps=1, overrides=TINY)
