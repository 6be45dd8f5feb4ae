"""What users stored with each format version still loads. Never regenerate these files."""

import json
import shutil

import numpy as np
from support import DATA, board_of, read_lines

from solitaire_agents import check_results, evaluate_agent, train_agent
from solitaire_agents.search.value import NetworkValue
from solitaire_agents.storage.weights import load_weights
from solitaire_env import Game, Rules

FIRST = DATA / "formats-1"


def test_result_files_still_replay():
    audits = [check_results(FIRST / name) for name in ("games.jsonl", "solved.jsonl.gz")]
    assert [(audit.faults, audit.evaluation.deals) for audit in audits] == [([], 3), ([], 2)]


def test_a_run_still_plays_the_same_moves():
    evaluate_agent(
        "titan", FIRST / "run", deals=3, split="validation", max_episode_steps=150, out="games.jsonl"
    )
    assert read_lines("games.jsonl")[1:] == read_lines(FIRST / "games.jsonl")[1:]


def test_a_run_still_resumes():
    train_agent("titan", out=shutil.copytree(FIRST / "run", "run"), steps=768, resume=True)
    assert load_weights("run/last.safetensors").notes["steps"] == 768


def test_a_value_still_plays_the_same_moves():
    settings = {"deals": 3, "split": "validation", "nodes": 8000, "max_episode_steps": 400}
    evaluate_agent("titan", FIRST / "value.safetensors", out="games.jsonl", **settings)
    assert read_lines("games.jsonl")[1:] == read_lines(FIRST / "planned.jsonl")[1:]


def test_a_value_still_rates_positions_the_same():
    value = NetworkValue(Rules(), load_weights(FIRST / "value.safetensors").tensors)
    for text, logit in json.loads((FIRST / "value.json").read_text()):
        np.testing.assert_allclose(value(board_of(Game.parse(text))), logit, atol=1e-5)
