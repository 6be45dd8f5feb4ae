"""Files of every format version still load. Never regenerate the files that these tests read."""

import gzip
import json
import pickle

import numpy as np
import pytest
from support import DATA, board_of, read_lines, write_lines

from solitaire_agents import check_results, evaluate_agent
from solitaire_agents.search.rating import NetworkValue
from solitaire_agents.storage.weights import load_weights
from solitaire_env import Game, Rules

FORMAT_1 = DATA / "formats-1"


def test_result_files_still_replay():
    audits = [check_results(FORMAT_1 / name) for name in ("games.jsonl", "planned.jsonl", "solved.jsonl.gz")]
    assert [(audit.faults, audit.evaluation.deals) for audit in audits] == [([], 3), ([], 3), ([], 2)]


@pytest.mark.parametrize("step_limit", [150.0, "150", 0, -2])
def test_a_bad_step_limit_in_a_header_is_reported_as_such(step_limit):
    header, *games = read_lines(FORMAT_1 / "games.jsonl")
    write_lines("games.jsonl", [header | {"max_episode_steps": step_limit}, *games])
    with pytest.raises(ValueError, match=r"header: max_episode_steps.* integer"):
        check_results("games.jsonl")


def test_pickled_reports_say_what_they_said():
    reports = pickle.loads(gzip.decompress((DATA / "formats-3" / "reports.pickle.gz").read_bytes()))
    assert [str(report) for report, _ in reports] == [text for _, text in reports]
    assert [game["deal"] for game in reports[1][0].records()] == [9, 5, 7]


def test_a_run_still_plays_the_same_moves():
    evaluate_agent(
        "titan", FORMAT_1 / "run", deals=3, split="validation", max_episode_steps=150, out="games.jsonl"
    )
    assert read_lines("games.jsonl")[1:] == read_lines(FORMAT_1 / "games.jsonl")[1:]


def test_a_value_that_names_no_strategy_plays_with_the_pruned_one():
    assert load_weights(FORMAT_1 / "value.safetensors").strategy == "pruned"


def test_a_value_network_still_gives_the_same_logits():
    value = NetworkValue(Rules(), load_weights(FORMAT_1 / "value.safetensors").tensors)
    for text, logit in json.loads((FORMAT_1 / "value.json").read_text()):
        np.testing.assert_allclose(value(board_of(Game.parse(text))), logit, atol=1e-5)
