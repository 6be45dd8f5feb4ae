"""Large counts may be written in scientific notation."""

import json

import pytest
from support import TINY

from solitaire_agents.storage.logs import read_curve
from solitaire_agents.storage.runs import open_run


@pytest.mark.slow
def test_training_takes_counts_in_scientific_notation(solitaire, tmp_path):
    flags = " ".join(f"--set={key}={value}" for key, value in TINY.items())
    solitaire(f"train titan --steps 5.12E2 {flags} --set validation.deals=1e1 --out {tmp_path}/run")
    assert read_curve(tmp_path / "run")[-1]["steps"] == 512
    assert open_run(tmp_path / "run")[1].validation.deals == 10


def test_evaluate_and_solve_take_counts_in_scientific_notation(solitaire):
    flags = "--deals 2e0 --first-deal 1e6 --nodes 1e1 --json"
    played = solitaire(f"evaluate titan --agent search --max-steps 2e1 --batch-size 1e2 {flags}")
    solved = solitaire(f"solve titan {flags}")
    for figures in map(json.loads, (played.out, solved.out)):
        assert (figures["deals"], figures["first_deal"], figures["details"]["nodes"]) == (2, 1_000_000, 10)
    assert json.loads(played.out)["max_episode_steps"] == 20


@pytest.mark.parametrize("text", ["1.25e1", "1e-3", "2.000", "2,000", "inf", "nan", "1e999999999", "2M"])
def test_a_fractional_or_ambiguous_count_is_rejected(solitaire, text):
    result = solitaire(f"train titan --steps {text}")
    assert result.status == 2
    assert f"'--steps': '{text}' is not a whole number" in result.err
