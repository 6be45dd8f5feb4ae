"""The time of `afterstates` and of the `search` agent, as ratios to release 1.1.0 (f7603a6). In a clone:

    python benchmarks/search.py

Each tree runs in a process of its own, they take turns, and the median of the ratios counts. The peer of
`afterstates` is that release's private batched search, which neither reads nor writes boards. Both trees play
with that release's weights, and so with its strategy.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
from peers import peer_folder

RELEASE = "f7603a6"
VARIANTS = ("titan", "imperial-guards")
BOARDS = 256
NODES = 300
COUNT = 16
CALLS = 5


def boards_of_all_rounds(variant):
    """Positions of `greedy` just after a deal, with stock left."""
    import solitaire_agents
    from solitaire_env import SolitaireVectorEnv, split_board

    envs = SolitaireVectorEnv(32, variant)
    greedy = solitaire_agents.make_agent("greedy", variant)
    boards, info = envs.reset(seed=0)
    found = list(boards)
    while len(found) < 4 * BOARDS:
        before = split_board(boards).stock_size
        boards, *_, info = envs.step(greedy.act(boards, info["action_mask"], np.arange(len(boards))))
        after = split_board(boards).stock_size
        found += list(boards[(after != before) & (after > 0)])
    return np.array(found[::4][:BOARDS])


def time_afterstates(variant, threads):
    import solitaire_agents
    from solitaire_env import Rules

    rules = Rules.of(variant)
    boards = boards_of_all_rounds(variant)
    is_release = not hasattr(solitaire_agents, "afterstates")
    if is_release:
        from solitaire_agents.search.tree import Tree
        from solitaire_env.features.candidates import read_positions

        tree = Tree(rules)
        positions = read_positions(rules, boards)
    start = perf_counter()
    for _ in range(CALLS):
        if not is_release:
            sizes = solitaire_agents.afterstates(
                rules, boards, nodes=NODES, count=COUNT, num_threads=threads
            ).nodes
        else:
            sizes = tree.survey(positions, NODES, COUNT, 4, pruned=True).sizes
    return perf_counter() - start, int(sizes.sum())


def time_games(variant, nodes, deals):
    from solitaire_agents import evaluate_agent

    with TemporaryDirectory() as folder:
        out = Path(folder, "games.jsonl")
        weights = peer_folder(RELEASE) / "agents" / "weights" / f"search-{variant}.safetensors"
        seconds = evaluate_agent(
            variant, weights, nodes=nodes, deals=deals, split="validation", out=out
        ).seconds
        return seconds, hashlib.sha256(out.read_bytes().partition(b"\n")[2]).hexdigest()


def serve():
    """Run each task that arrives on stdin, and print its seconds and a digest of the work done."""
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(json.dumps(globals()[name](*arguments)), flush=True)


def ask(process, task):
    print(json.dumps(task), file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())


def ratio(first, second, rounds):
    """The median ratio of two tasks' times. The first round, which may compile, does not count."""
    ratios = []
    for _ in range(rounds + 1):
        seconds, work = ask(*first)
        other_seconds, other_work = ask(*second)
        assert work == other_work, "the two did not search the same nodes or play the same moves"
        ratios.append(seconds / other_seconds)
    return median(ratios[1:])


def compare(rounds):
    with ExitStack() as stack:
        ours, peer = (
            stack.enter_context(
                subprocess.Popen(
                    [sys.executable, __file__, "--serve"],
                    env=os.environ | {"PYTHONPATH": str(tree)},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                )
            )
            for tree in ("", peer_folder(RELEASE))
        )
        for variant in VARIANTS:
            tasks = {
                "afterstates": ["time_afterstates", variant, 1],
                "search, 3,000 nodes": ["time_games", variant, 3000, 20],
                "search, 60,000 nodes": ["time_games", variant, 60_000, 3],
            }
            for name, task in tasks.items():
                print(
                    f"{variant}, {name}: {ratio((ours, task), (peer, task), rounds):.2f}× the release's time"
                )
            speed = ratio((ours, tasks["afterstates"]), (ours, ["time_afterstates", variant, 2]), rounds)
            print(f"{variant}, afterstates on two threads: {speed:.2f}× the speed of one")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    serve() if options.serve else compare(options.rounds)
