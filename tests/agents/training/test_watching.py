"""A run's callback and its progress.csv."""

import csv
from pathlib import Path

import pytest
from support import TINY

from solitaire_agents import train_agent
from solitaire_agents.storage.runs import read_curve
from solitaire_agents.storage.weights import load_weights
from solitaire_env import Rules


def saved_steps(run):
    return load_weights(Path(run, "last.safetensors")).notes["steps"]


def rows_of(run):
    return list(csv.DictReader(Path(run, "progress.csv").read_text().splitlines()))


def test_a_callback_sees_each_point():
    points = []
    run = train_agent("titan", steps=768, overrides=TINY, callback=points.append)
    assert points == read_curve(run)
    assert [point["steps"] for point in points] == [256, 512, 768]


def test_false_stops_one_seed_which_saves():
    run = train_agent("titan", steps=768, seeds=[3, 4], overrides=TINY, callback=lambda at: at["seed"] != 3)
    assert (saved_steps(run / "seed-3"), saved_steps(run / "seed-4")) == (256, 768)
    assert (run / "seed-3" / "model.zip").exists()


def test_a_run_saves_before_its_callbacks_exception_goes_on():
    with pytest.raises(ZeroDivisionError):
        train_agent(
            "titan", steps=768, overrides=TINY, out="run", callback=lambda at: 1 / (at["steps"] - 512)
        )
    assert saved_steps("run") == 512


@pytest.mark.parametrize("arguments", [{"callback": print, "workers": 2}, {"callback": "print"}])
def test_a_callback_that_cannot_be_called_here_is_refused(arguments):
    with pytest.raises(ValueError, match="callback"):
        train_agent("titan", steps=1, **arguments)
    assert not Path("runs").exists()


def test_the_progress_table_is_whole_after_a_resume_and_goes_with_its_run():
    settings = TINY | {"ppo.max_episode_steps": 10}
    train_agent("titan", steps=1024, overrides=settings, out="run", callback=lambda at: at["steps"] < 512)
    before = rows_of("run")
    rows = rows_of(train_agent("titan", out="run", resume=True))
    assert [row["time/total_timesteps"] for row in rows] == ["256", "512", "768", "1024"]
    assert before[1].items() <= rows[1].items()
    assert all(row["train/value_loss"] and row["rollout/ep_len_mean"] == "10" for row in rows)
    assert [bool(row["eval/success_rate"]) for row in rows] == [False, False, False, True]
    assert len(rows_of(train_agent("titan", steps=1, overrides=TINY, out="run", overwrite=True))) == 1


@pytest.mark.parametrize("config", ["titan", "mlp"])
def test_a_run_starts_from_one_on_a_shorter_pack(config):
    short = train_agent(Rules(ranks=5), config=config, steps=1, overrides=TINY)
    settings = TINY | {"start_from": short, "ppo.learning_rate": 0}
    full = train_agent("titan", config=config, steps=1, seed=1, overrides=settings)
    assert load_weights(full).digest() == load_weights(short).digest()
