"""Release 1.2.0 ran this to make `reports.pickle.gz`, which holds each object with the text of it."""

import contextlib
import gzip
import pickle
import tempfile
from pathlib import Path

from solitaire_agents import check_results, compare_agents, evaluate_agent, load_results
from solitaire_env import Rules, TextInterface

with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    rules = Rules(ranks=6)
    evaluate_agent(rules, "greedy", deals=[9, 5, 7], out="games.jsonl")
    reports = [
        evaluate_agent(rules, lambda prompts, _: ["deal"] * len(prompts), deals=2, wrap=TextInterface),
        load_results("games.jsonl"),
        check_results("games.jsonl"),
        compare_agents(rules, {"both": ["greedy", "random"], "one": "greedy"}, deals=3, adjust_for_luck=True),
    ]
    data = pickle.dumps([(report, str(report)) for report in reports])
Path(__file__).with_name("reports.pickle.gz").write_bytes(gzip.compress(data, mtime=0))
