"""A run's callback and its progress.csv."""

import csv
from pathlib import Path

import numpy as np
import pytest
from support import TINY
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from solitaire_agents import train_agent
from solitaire_agents.storage.logs import read_curve
from solitaire_agents.storage.weights import load_weights
from solitaire_agents.training.games import FinishedGame, RecentGames
from solitaire_env import Rules

pytestmark = pytest.mark.usefixtures("short_validation")


def saved_steps(run):
    return load_weights(Path(run, "last.safetensors")).notes["steps"]


def rows_of(run):
    return list(csv.DictReader(Path(run, "progress.csv").read_text().splitlines()))


def test_a_callback_sees_each_point():
    points = []
    run = train_agent("titan", steps=768, overrides=TINY, callback=points.append)
    for point, stored in zip(points, read_curve(run), strict=True):
        assert stored.items() <= point.items()
        assert point["train/value_loss"] > 0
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


@pytest.mark.parametrize("arguments", [{"callback": print, "ray": "auto"}, {"callback": "print"}])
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


def test_the_win_rate_does_not_favour_games_that_end_soon():
    """Half of all games are won. A win takes 2 steps, and a loss 7."""
    rng = np.random.default_rng(0)
    recent = RecentGames(4000)
    will_win = rng.random(4000) < 0.5
    lengths = np.zeros(4000, int)
    rates = []
    for _ in range(20):
        lengths += 1
        ended = np.flatnonzero(lengths == np.where(will_win, 2, 7))
        recent.add([FinishedGame(will_win[slot], slot) for slot in ended], 1000)
        rates.append(recent.win_rate(1000))
        lengths[ended] = 0
        will_win[ended] = rng.random(len(ended)) < 0.5
    assert rates[:6] == [None] * 6
    assert rates[6:] == pytest.approx([0.5] * 14, abs=0.06)


@pytest.mark.parametrize("config", ["titan", "mlp"])
def test_the_curve_has_a_win_rate_only_once_its_games_are_recent(config):
    """The last 500 games take up to 1,500 steps, so they are too old until the run is a few times as long."""
    settings = TINY | {"ppo.max_episode_steps": 2, "ppo.batch_size": 256}
    run = train_agent("titan", config=config, steps=5120, overrides=settings)
    rates = [point.get("win_rate") for point in read_curve(run)]
    assert (rates[:6], rates[-1]) == ([None] * 6, 0)
    logged = EventAccumulator(str(run / "tensorboard")).Reload().Scalars("win_rate")
    assert [scalar.value for scalar in logged] == [rate for rate in rates if rate is not None]


def test_a_log_that_another_program_holds_open_does_not_end_the_run(monkeypatch):
    replace = Path.replace

    def replace_as_on_windows(self, target):
        if target.name == "progress.csv" and len(read_curve(Path("run"))) == 1:
            raise PermissionError(13, "Access is denied", str(target))
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", replace_as_on_windows)
    with pytest.warns(UserWarning, match="progress.csv"):
        train_agent("titan", steps=512, overrides=TINY, out="run")
    assert len(rows_of("run")) == 2


@pytest.mark.parametrize(("start_from", "rates"), [("", [4, 2.5, 1, 1]), ("ppo", [1, 1, 1, 1])])
def test_the_learning_rate_is_boosted_at_first_unless_the_weights_are_trained(start_from, rates):
    settings = TINY | {"ppo.boost_steps": 512, "ppo.learning_rate": 0.001, "start_from": start_from}
    rows = rows_of(train_agent("titan", steps=1024, overrides=settings))
    assert [float(row["train/learning_rate"]) / 0.001 for row in rows] == pytest.approx(rates)


@pytest.mark.slow
def test_a_short_run_has_a_curve_although_its_own_games_give_no_win_rate():
    run = train_agent("titan", steps=100_000, overrides={"validation.deals": 4})
    assert [point["steps"] for point in read_curve(run) if "win_rate" in point] == [
        28_672,
        53_248,
        77_824,
        102_400,
    ]


def test_the_checkpoint_is_saved_when_the_model_cannot_be():
    def block(point):
        Path("run/model.zip/in-the-way").mkdir(parents=True, exist_ok=True)

    with pytest.raises(IsADirectoryError):
        train_agent("titan", steps=768, overrides=TINY, out="run", callback=block)
    assert saved_steps("run") == 768
