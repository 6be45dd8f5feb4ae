"""`resume` goes on with whatever the folder holds, and an error's advice costs no work."""

import json
from pathlib import Path

import pytest
from support import TINY

from solitaire_agents import evaluate_agent, train_agent
from solitaire_agents.storage.runs import run_progress
from solitaire_agents.storage.weights import load_weights

pytestmark = pytest.mark.usefixtures("short_validation")


def stop_halfway(**arguments):
    return train_agent("titan", steps=512, overrides=TINY, out="run", callback=lambda _: False, **arguments)


@pytest.mark.parametrize(("choice", "progress"), [({}, [1, 1]), ({"seed": 10}, [0.5, 1])])
def test_a_folder_of_seeds_resumes_without_listing_them(choice, progress):
    run = stop_halfway(seeds=[2, 10])
    assert train_agent("titan", out="run", resume=True, **choice) == run
    assert [run_progress(run / name) for name in ("seed-2", "seed-10")] == progress


def test_errors_about_a_folder_of_seeds_say_how_to_use_it():
    stop_halfway(seeds=[0])
    with pytest.raises(FileExistsError, match="use `resume=True`"):
        train_agent("titan", out="run")
    with pytest.raises(ValueError, match="holds the seeds 0, and not 5; to add one, use `seeds`"):
        train_agent("titan", seed=5, out="run", resume=True)
    with pytest.raises(ValueError, match="name one of them, such as run/seed-0"):
        evaluate_agent("titan", "run")


def test_resuming_one_run_as_seeds_does_not_advise_deleting_it():
    stop_halfway()
    with pytest.raises(FileExistsError, match="`resume=True` without `seeds`") as error:
        train_agent("titan", seeds=[0, 1], out="run", resume=True)
    assert "overwrite" not in str(error.value)


def test_the_best_weights_are_never_preferred_to_later_ones_that_they_were_not_compared_with():
    run = train_agent("titan", steps=256, overrides=TINY, out="run")
    best = load_weights(run)
    best.notes["validation_wins"] = 10**6  # No later weights win as many.
    best.save(run / "best.safetensors")
    train_agent("titan", steps=768, out=run, resume=True, callback=lambda _: False)
    assert load_weights(run).notes["steps"] == 512
    for agent in (run, run / "model.zip"):
        assert "trained for 66% of its length" in str(
            evaluate_agent("titan", agent, deals=1, max_episode_steps=5)
        )
    train_agent("titan", steps=512, out=run, resume=True)  # This finishes it without a validation.
    assert load_weights(run).notes["steps"] == 512
    train_agent("titan", steps=768, out=run, resume=True)
    assert load_weights(run).notes["steps"] == 256


def test_a_run_records_the_solitaire_command_and_never_the_flags_of_a_script(solitaire, monkeypatch):
    monkeypatch.setattr("sys.argv", ["sweep.py", "--key", "secret"])
    line = f"train titan --config {stop_halfway()}/config.toml --steps 1 --out other"
    solitaire(line)
    stop_halfway(overwrite=True)
    commands = [json.loads(Path(run, "run.json").read_text())["command"] for run in ("run", "other")]
    assert commands == [None, ["solitaire", *line.split()]]
    assert "use --resume, --overwrite or another --out" in solitaire(line).err


@pytest.mark.parametrize("seeds", [None, [0]])
def test_a_folder_that_is_a_symbolic_link_stays_one(seeds):
    Path("run").symlink_to("elsewhere")
    real = Path("elsewhere", "seed-0" if seeds else "")
    stop_halfway(seeds=seeds)
    train_agent("titan", out="run", resume=True)
    assert run_progress(real) == 1
    stop_halfway(seeds=seeds, overwrite=True)
    assert run_progress(real) == 0.5
    assert Path("run").is_symlink()


@pytest.mark.parametrize("length", [{"steps": 300}, {"minutes": 1e-9}])
def test_a_run_is_never_given_a_length_below_what_it_has_trained(length):
    run = train_agent("titan", steps=500, overrides=TINY)
    before = (run / "config.toml").read_text()
    with pytest.raises(ValueError, match="has already trained for"):
        train_agent("titan", out=run, resume=True, **length)
    train_agent("titan", steps=500, out=run, resume=True)
    assert (run / "config.toml").read_text() == before
