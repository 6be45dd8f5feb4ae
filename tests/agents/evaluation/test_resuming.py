"""A result file belongs to one agent, and to one writer at a time."""

import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from support import SOLITAIRE, read_lines

from solitaire_agents import evaluate_agent
from solitaire_env import Rules, sample_actions

evaluate = partial(evaluate_agent, Rules.of("titan", ranks=6), out="games.jsonl", max_episode_steps=30)


def test_another_function_of_the_same_name_cannot_resume_a_file():
    evaluate(lambda _, masks: masks.argmax(axis=1), deals=4)
    before = Path("games.jsonl").read_bytes()
    with pytest.raises(ValueError, match="plays its first games differently"):
        evaluate(lambda _, masks: masks.shape[1] - 1 - masks[:, ::-1].argmax(axis=1), deals=6, resume=True)
    assert Path("games.jsonl").read_bytes() == before
    assert evaluate(lambda _, masks: masks.argmax(axis=1), deals=6, resume=True).deals == 6


def test_an_agent_that_does_not_repeat_itself_resumes_with_a_warning():
    rng = np.random.default_rng(0)

    def dice(_, masks):
        return sample_actions(masks, rng)

    evaluate(dice, deals=4)
    with pytest.warns(UserWarning, match="does not repeat its own games"):
        assert evaluate(dice, deals=6, resume=True).deals == 6


def test_a_model_with_other_weights_cannot_resume_a_file():
    from sb3_contrib import MaskablePPO

    from solitaire_agents.sb3 import SolitaireVecEnv

    first, second = (MaskablePPO("MlpPolicy", SolitaireVecEnv(), n_steps=64, seed=seed) for seed in (0, 1))
    evaluate(first, deals=2)
    with pytest.raises(ValueError, match="weights"):
        evaluate(second, deals=3, resume=True)
    assert evaluate(first, deals=3, resume=True).deals == 3


def test_a_second_writer_is_refused_until_the_first_is_gone(solitaire):
    path, line = Path("new/games.jsonl"), "evaluate titan --agent random --out new/games.jsonl"
    process = subprocess.Popen([*SOLITAIRE, *line.split(), "--deals", "1000000"])
    try:
        while process.poll() is None and not path.exists():
            time.sleep(0.01)
        for flag in ("--overwrite", "--resume"):
            result = solitaire(f"{line} --deals 2 {flag}")
            assert (result.status, "another command is writing" in result.err) == (2, True)
    finally:
        process.kill()
        process.wait()
    assert solitaire(f"{line} --deals 2 --overwrite").status == 0
    assert [game["deal"] for game in read_lines(path)[1:]] == [0, 1]
    assert list(path.parent.iterdir()) == [path]


def test_a_write_that_fails_names_the_file():
    code = """
import resource, sys
from solitaire_agents.cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
main("evaluate titan --agent random --deals 50 --out games.jsonl".split())
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (2, "solitaire: error: games.jsonl: File too large\n")
