"""A `DealList` uses little memory, and keeps no file open."""

import pickle
import tempfile
import tracemalloc
from pathlib import Path

import psutil
import pytest

from solitaire_agents import evaluate_agent, load_results
from solitaire_agents.storage.deal_list import DealList


def test_loaded_results_hold_no_file_open():
    evaluate_agent("titan", "random", deals=2, max_episode_steps=5, out="games.jsonl")
    before = psutil.Process().num_fds()
    results = [load_results("games.jsonl") for _ in range(20)]
    assert psutil.Process().num_fds() <= before
    assert [record["deal"] for record in results[-1].records()] == [0, 1]


@pytest.mark.parametrize("deal", [2**62, "AC 2D " * 51 + "KS"])
def test_a_long_list_takes_little_memory_and_leaves_no_file(monkeypatch, deal):
    monkeypatch.setattr(tempfile, "tempdir", str(Path.cwd()))
    expected = [0, deal] * (2_000_000 // len(str(deal)))
    before = psutil.Process().num_fds()
    tracemalloc.start()
    deals = DealList(expected)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500_000
    reader = iter(deals)
    assert next(reader) == 0
    assert psutil.Process().num_fds() <= before
    assert list(deals) == list(pickle.loads(pickle.dumps(deals))) == [0, *reader] == expected
    assert list(Path().iterdir())
    del deals, reader
    assert not list(Path().iterdir())
