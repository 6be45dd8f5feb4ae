"""Release 1.1.0 ran this to make `planned.json.gz` and `search.pickle.gz`."""

import dataclasses
import gzip
import json
import pickle
import tempfile
from pathlib import Path

from solitaire_agents import evaluate_agent, make_agent
from solitaire_env import Rules

CASES = [
    (Rules.of("titan"), 12_000),
    (Rules.of("imperial-guards"), 3000),
    (Rules.of("imperial-guards", ranks=9, deal_when="stuck"), 3),
    (Rules.of("miss-milligan", ranks=10), 4000),
]

cases = []
for rules, nodes in CASES:
    with tempfile.TemporaryDirectory() as folder:
        evaluate_agent(rules, "search", deals=[1_000_003], nodes=nodes, out=(out := Path(folder, "game")))
        moves = json.loads(out.read_text().splitlines()[1])["moves"]
    cases.append({"rules": dataclasses.asdict(rules), "nodes": nodes, "moves": moves})
saved = {
    "planned.json.gz": json.dumps(cases).encode(),
    "search.pickle.gz": pickle.dumps(make_agent("search", rules, nodes=nodes)),
}
for name, data in saved.items():
    Path(__file__).with_name(name).write_bytes(gzip.compress(data, mtime=0))
