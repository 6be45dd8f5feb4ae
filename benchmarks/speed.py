"""The speed of each feature through each interface, as a ratio to a peer in the same run.

    pip install open_spiel
    python benchmarks/speed.py                  # all rows
    python benchmarks/speed.py ppo "env menu"   # the rows whose name has all the words of an argument

The peer of a row is OpenSpiel's Klondike, another setting of this tree, or the same task in a git revision of
this project. Each tree runs in its own process, and the two sides take turns, so that a change in the
machine's load affects both. A ratio is the median over the turns, with the lowest and the highest. All rows
take about six minutes of two idle cores. The first run takes longer, because it compiles the kernels.
"""

import argparse
import io
import json
import os
import subprocess
import sys
import tarfile
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
RELEASE = "aeee14e"  # version 2.0.0
OBSERVATIONS = ("board", "onehot", "menu", "features")


def task(name, **arguments):
    """A function of speed_tasks.py, and its arguments."""
    return {"name": name, "arguments": arguments}


class Row(NamedTuple):
    name: str
    unit: str
    task: dict
    peer_name: str | None = None
    peer_task: dict | None = None
    """The peer's task in this tree, or None for the same task in the revision."""
    turns: int = 5


def rows_against_open_spiel():
    for variant in ("titan", "imperial-guards"):
        for observation in ("board", "menu"):
            options = {"variant": variant, "observation": observation}
            tasks = {
                "gym.make": task("single_env", **options),
                "make_vec, 1,024 games": task("vector_env", games=1024, **options),
            }
            for interface, ours in tasks.items():
                name = f"peer: {variant}, {observation}, {interface}"
                yield Row(name, "steps", ours, "OpenSpiel", task("open_spiel"), turns=7)


def env_rows():
    interfaces = {"make_vec": "vector_env", "tensors": "tensor_env", "SB3": "sb3_env"}
    for observation in OBSERVATIONS:
        yield Row(f"env: {observation}, gym.make", "steps", task("single_env", observation=observation))
        for interface, function in interfaces.items():
            for games in (16, 1024):
                ours = task(function, observation=observation, games=games)
                yield Row(f"env: {observation}, {interface}, {games:,} games", "steps", ours)
    large = task("vector_env", games=16_384)
    yield Row("env: board, make_vec, 16,384 games", "steps", large)
    two_threads = task("vector_env", games=16_384, num_threads=2)
    yield Row("env: board, make_vec, 16,384 games, two threads", "steps", two_threads, "one thread", large)
    for states in (16, 1024):
        yield Row(f"simulator: {states:,} states", "steps", task("simulator", states=states))


def training_rows():
    default = task("training", steps=120_000)
    cards = task("training", steps=16_384, config="cards")
    yield Row("training: default", "steps", default, turns=3)
    two_workers = task("training", steps=240_000, workers=2)
    yield Row("training: default, two workers", "steps", two_workers, "one worker", default, turns=3)
    yield Row("training: cards", "steps", cards, "the default network", default, turns=3)
    two_workers = task("training", steps=32_768, config="cards", workers=2)
    yield Row("training: cards, two workers", "steps", two_workers, "one worker", cards, turns=3)


def evaluation_rows():
    for agent, sizes in {"random": (10, 1000), "greedy": (10, 500), "ppo": (10, 200)}.items():
        for deals in sizes:
            ours = task("evaluation", agent=agent, deals=deals)
            yield Row(f"evaluation: {agent}, {deals:,} deals", "steps", ours, turns=3)
    short_games = {"deals": 50, "max_episode_steps": 50}
    ours, peer = (task("evaluation", agent=agent, **short_games) for agent in ("cards", "ppo"))
    yield Row("evaluation: cards, 50 deals", "steps", ours, "ppo", peer, turns=3)
    for nodes, deals in ((3000, 20), (60_000, 1)):
        ours = task("evaluation", agent="search", deals=deals, nodes=nodes)
        yield Row(f"evaluation: search, {nodes:,} nodes", "steps", ours, turns=3)
    yield Row("evaluation: the solver, 100,000 nodes", "deals", task("solving", deals=10), turns=3)


def analysis_rows():
    for boards in (4, 256):
        yield Row(f"analysis: win_probability, {boards} boards", "boards", task("estimating", boards=boards))
    yield Row("analysis: luck of 10 games", "games", task("analysing", deals=10), turns=3)
    yield Row("analysis: review of a game", "games", task("reviewing"), turns=3)
    yield Row("puzzles: making 2", "puzzles", task("making_puzzles", count=2), turns=3)
    yield Row("puzzles: scoring greedy on 20", "puzzles", task("scoring_puzzles", count=20), turns=3)


ROWS = [*rows_against_open_spiel(), *env_rows(), *training_rows(), *evaluation_rows(), *analysis_rows()]


def extract(revision):
    """A folder for `PYTHONPATH` with the packages of a revision. Later runs reuse it and its kernels."""
    commit = subprocess.check_output(["git", "rev-parse", "--short", revision], cwd=ROOT, text=True).strip()
    folder = ROOT / "build" / f"peer-{commit}"
    if not folder.exists():
        archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        (folder / "solitaire_agents").symlink_to("agents")
        (folder / "agents" / "configs").symlink_to("../configs")
    return folder


@contextmanager
def task_process(python, clock, packages=None):
    """Start a process that runs tasks with the packages of `python`, or with those in a folder."""
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    if packages is not None:
        environment["PYTHONPATH"] = str(packages)
    command = [python, Path(__file__).resolve().with_name("speed_tasks.py"), clock]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, env=environment, **pipes) as process,
    ):
        yield process


def request(process, **message):
    print(json.dumps(message), file=process.stdin, flush=True)


def reply(process):
    line = process.stdout.readline()
    if not line:
        sys.exit("a task has failed")
    return json.loads(line)


def take_turn(process, side):
    request(process, side=side)
    return reply(process)


def measure(row, ours, theirs):
    """The speed of each side in each turn. The sides are prepared at the same time, which is not timed."""
    request(ours, side="ours", task=row.task)
    request(theirs, side="peer", task=row.peer_task or row.task)
    reply(ours)
    reply(theirs)
    return [(take_turn(ours, "ours"), take_turn(theirs, "peer")) for _ in range(row.turns)]


def format_speed(speed):
    """Three significant digits."""
    rounded = float(f"{speed:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}"


def format_row(row, peer_name, turns):
    speed, peer_speed = (format_speed(median(speeds)) for speeds in zip(*turns, strict=True))
    ratios = [ours / theirs for ours, theirs in turns]
    ratio = f"{median(ratios):.2f}× ({min(ratios):.2f} to {max(ratios):.2f})"
    return f"| {row.name} | {speed} {row.unit} | {peer_name} | {peer_speed} | {ratio} |"


def choose_rows(patterns):
    if not patterns:
        return ROWS
    chosen = []
    for pattern in patterns:
        matches = [row for row in ROWS if all(word in row.name for word in pattern.split())]
        if not matches:
            sys.exit(f"no row has the words {pattern!r}; --list prints the names of the rows")
        chosen += matches
    return [row for row in ROWS if row in chosen]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", help="words of the names of the rows to time")
    parser.add_argument("--list", action="store_true", help="only print the names of the rows")
    parser.add_argument("--revision", default=RELEASE, help="the git revision to compare with")
    parser.add_argument("--python", type=Path, help="the Python of an existing installation of that revision")
    parser.add_argument("--turns", type=int, help="the turns of each side in every row")
    parser.add_argument(
        "--clock",
        choices=["wall", "cpu"],
        default="wall",
        help="cpu suits a busy machine, but says nothing about threads and workers",
    )
    options = parser.parse_args()
    rows = choose_rows(options.rows)
    if options.list:
        print(*(row.name for row in rows), sep="\n")
        return
    if options.python:
        revision_process = task_process(options.python.absolute(), options.clock)
    else:
        revision_process = task_process(sys.executable, options.clock, extract(options.revision))
    with task_process(sys.executable, options.clock) as ours, revision_process as revision:
        print("| task | in a second | peer | in a second | ratio |\n|---|---:|---|---:|---:|")
        for row in rows:
            row = row._replace(turns=options.turns or row.turns)
            turns = measure(row, ours, revision if row.peer_task is None else ours)
            print(format_row(row, row.peer_name or options.revision, turns), flush=True)


if __name__ == "__main__":
    main()
