"""Each core dependency does its job at its lowest declared version. `make test-lowest` runs these."""

import json
import tomllib
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import pytest
from model import deck_of
from packaging.requirements import Requirement
from packaging.version import Version
from reviews import review_of
from support import ROOT

from solitaire_agents.storage.config import load_config
from solitaire_agents.storage.files import locked
from solitaire_agents.storage.runs import write_config
from solitaire_agents.storage.weights import find_weights, load_weights
from solitaire_env import Game, Rules

DEPENDENCIES = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]


@pytest.mark.parametrize(
    "requirement", [Requirement(line) for line in DEPENDENCIES], ids=lambda one: one.name
)
def test_the_installed_version_is_the_declared_floor(requirement):
    """The resolver skips a lower bound that was never released or that conflicts with another."""
    (floor,) = [bound.version for bound in requirement.specifier if bound.operator == ">="]
    assert Version(version(requirement.name)) == Version(floor)


def test_torch_is_not_installed():
    assert find_spec("torch") is None


def test_the_player_cards_says_that_it_needs_torch(solitaire):
    result = solitaire("evaluate titan --agent cards --deals 1")
    assert (result.status, "playing cards with torch needs the train extra" in result.err) == (2, True)


def test_workers_play_decks_from_a_utf16_file_and_the_results_are_audited_and_compared(solitaire):
    Path("decks.txt").write_text("".join(" ".join(deck_of(deal)) + "\n" for deal in range(8)), "utf-16")
    evaluate = "evaluate titan --agent random --decks decks.txt --max-steps 20 --json"
    assert json.loads(solitaire(f"{evaluate} --out first.jsonl").out)["deals"] == 8
    figures = json.loads(solitaire(f"{evaluate} --seed 1 --workers 2 --out second.jsonl").out)
    assert (figures["wins"], figures["ci95"]) == (0, pytest.approx([0, 0.3244], abs=1e-4))
    assert solitaire("replay second.jsonl --check").status == 0
    table = solitaire("compare titan one=first.jsonl two=second.jsonl")
    assert (table.status, "one" in table.out, "two" in table.out) == (0, True, True)


def test_a_worker_that_fails_is_stopped_and_reported(solitaire, monkeypatch):
    monkeypatch.setenv("PATH", "")  # Without pgrep, joblib needs psutil to stop the workers.
    Path("broken.py").write_text("def act(observations, masks): return 1 / 0")
    result = solitaire("evaluate titan --agent broken:act --deals 40 --workers 2")
    assert (result.status, "ZeroDivisionError" in result.err) == (2, True)


def test_a_second_writer_is_refused_until_the_first_is_gone(solitaire):
    evaluate = "evaluate titan --agent random --deals 1 --max-steps 5 --out games.jsonl"
    with locked(Path("games.jsonl")):
        assert "another command is writing" in solitaire(evaluate).err
    assert solitaire(evaluate).status == 0
    assert [path.name for path in Path().iterdir()] == ["games.jsonl"]


@pytest.mark.parametrize(
    "command", ["", "train", "evaluate", "compare", "solve", "analyse", "replay", "play"]
)
def test_each_command_shows_its_help(solitaire, command):
    result = solitaire(f"{command} --help")
    assert (result.status, "Usage" in result.out) == (0, True)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("evaluate titan", "Missing option '--agent'"),
        ("solve titan --deals many", "Invalid value for '--deals'"),
    ],
)
def test_a_mistake_on_the_command_line_gets_one_line(solitaire, line, cause):
    result = solitaire(line)
    assert (result.status, result.err.count("\n"), cause in result.err) == (2, 1, True)


def test_a_config_is_checked_written_and_read():
    config = load_config("mlp", "titan", {"ppo.gamma": 0.5})
    write_config(Path(), config)
    assert load_config("config.toml", "titan", {}) == config
    with pytest.raises(ValueError, match=r"ppo\.gamma: Input should be less"):
        load_config("mlp", "titan", {"ppo.gamma": 2})


def test_weights_are_written_and_read():
    weights = find_weights("ppo", Rules())
    weights.save(Path("copy.safetensors"))
    assert load_weights("copy.safetensors").digest() == weights.digest()


def test_a_review_page_is_filled_and_escaped():
    assert 'id="agent">&lt;b&gt;<' in review_of(Game(deal=0), [], agent="<b>").to_html()
