"""Large counts may be written in scientific notation."""

import pytest
from support import TINY

from solitaire_agents.storage.runs import open_run, read_curve


def test_training_takes_counts_in_scientific_notation(solitaire, tmp_path):
    flags = " ".join(f"--set={key}={value}" for key, value in TINY.items())
    solitaire(f"train titan --steps 5.12E2 {flags} --set validation.deals=1e1 --out {tmp_path}/run")
    assert read_curve(tmp_path / "run")[-1]["steps"] == 512
    assert open_run(tmp_path / "run")[1].validation.deals == 10


@pytest.mark.parametrize("text", ["1.25e1", "1e-3", "2.000", "2,000", "inf", "nan", "1e999999999", "2M"])
def test_what_is_not_plainly_a_whole_number_is_refused(solitaire, text):
    result = solitaire(f"train titan --steps {text}")
    assert result.status == 2
    assert f"'--steps': '{text}' is not a whole number" in result.err
