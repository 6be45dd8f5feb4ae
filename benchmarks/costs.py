"""Start-up time, and the time and peak memory of batches and commands. Each runs in a process of its own.

python benchmarks/costs.py [start] [batches] [evaluation] [streaming] [training] [search]
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

STEP = """
import gymnasium as gym, solitaire_env
env = gym.make("solitaire/Titan-v0"); env.reset(seed=0); env.step(0)
"""
BATCH = """
import gymnasium as gym, numpy as np, psutil, solitaire_env
def play(games):
    envs, rng = gym.make_vec("solitaire/Titan-v0", games), np.random.default_rng(0)
    _, info = envs.reset(seed=0)
    for _ in range(50):
        *_, info = envs.step(solitaire_env.sample_actions(info["action_mask"], rng))
    return psutil.Process().memory_info().rss
before = play(1)
print(f"{{(play({games}) - before) / {games}:,.0f}} bytes a game")
"""


def measure(name, *arguments, **environment):
    start = perf_counter()
    process = subprocess.Popen(
        [sys.executable, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        env=os.environ | environment,
    )
    said = process.stdout.read().partition("\n")[0]
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{name} failed")
    print(
        f"{name}: {perf_counter() - start:.1f} s, peak {usage.ru_maxrss / 1024:,.0f} MB. {said}", flush=True
    )


def command(line):
    measure(f"solitaire {line}", "-m", "solitaire_agents", *line.split())


def start():
    for name in ("first import and step", "with a warm cache"):
        measure(name, "-c", STEP, NUMBA_CACHE_DIR="cache")


def batches():
    for games in (1024, 8192, 100_000):
        measure(f"{games:,} games", "-c", BATCH.format(games=games))


def evaluation():
    for variant in ("titan", "imperial-guards"):
        command(f"evaluate {variant} --agent greedy --deals 10000 --workers 2")
        command(f"evaluate {variant} --agent ppo --deals 1000")


def streaming():
    for deals in (10_000, 1_000_000):
        command(f"evaluate titan --agent random --deals {deals} --workers 2 --out {deals}.jsonl.gz")


def training():
    command("train titan --minutes 1 --out run")
    last = json.loads(Path("run/curve.json").read_text())["points"][-1]
    print(f"{last['steps'] / last['seconds']:,.0f} steps/s, validation included")


def search():
    command("evaluate titan --agent search --deals 20")
    command("solve titan --deals 20")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (start, batches, evaluation, streaming, training, search)}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in sys.argv[1:] or parts:
            parts[name]()
