"""The benchmark of docs/cards.md: win rates and learning curves of the learners that see only the cards.

    python benchmarks/from_the_cards.py [--device cuda] [--workers 8] [--plot cards.png]

It trains three learners on Titan with each of four pack lengths, and `--config cards` for longer on both
games with three seeds. That takes several hours of one core. It reuses the finished runs in `--out`.
"""

import argparse
import json
import tomllib
from importlib.resources import files
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from joblib import Parallel, delayed
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback

from solitaire_agents import compare_agents, evaluate_agent, load_results, train_agent
from solitaire_agents.sb3 import CardPolicy, SolitaireVecEnv
from solitaire_agents.storage.logs import read_curve
from solitaire_env import Rules

LEARNERS = ("mlp", "CardPolicy", "cards")
PACK_LENGTHS = (7, 9, 11, 13)
VARIANTS = ("titan", "imperial-guards")
SEEDS = (0, 1, 2)
RESULTS = "results.jsonl.gz"


class Run(NamedTuple):
    learner: str
    variant: str
    ranks: int
    steps: int
    seed: int = 0

    def folder(self, out):
        return out / f"{self.learner}-{self.variant}-{self.ranks}-ranks-{self.steps}-steps-seed-{self.seed}"


class RecordCurve(BaseCallback):
    """Records the win rate of the latest training games, in the form of the built-in trainer's curve."""

    def __init__(self):
        super().__init__()
        self.points = []

    def _on_step(self):
        return True

    def _on_rollout_end(self):
        if wins := self.model.ep_success_buffer:
            self.points.append({"steps": self.num_timesteps, "win_rate": float(np.mean(wins))})


def train_card_policy(run, rules, folder, device):
    """Stock MaskablePPO, with the settings that docs/cards.md shows."""
    torch.set_num_threads(1)
    envs = SolitaireVecEnv(rules, 256, reward="shaped", patience=40, max_episode_steps=500)
    model = MaskablePPO(
        CardPolicy,
        envs,
        n_steps=16,
        batch_size=1024,
        n_epochs=1,
        learning_rate=lambda remaining: 0.012 * remaining,
        gamma=0.995,
        gae_lambda=0.88,
        ent_coef=0.01,
        stats_window_size=500,
        seed=run.seed,
        device=device,
    )
    curve = RecordCurve()
    folder.mkdir(parents=True, exist_ok=True)
    model.learn(run.steps, curve).save(folder / "model.zip")
    (folder / "curve.json").write_text(json.dumps({"points": curve.points}))
    return folder / "model.zip"


def train_config(run, rules, folder, device):
    """The config's settings for a CPU are given again, so that the device does not change the method."""
    config = tomllib.loads((files("solitaire_agents.configs") / f"{run.learner}.toml").read_text())
    return train_agent(
        rules,
        config=run.learner,
        steps=run.steps,
        seed=run.seed,
        device=device,
        overrides={"ppo": config["ppo"], "validation.deals": 1},
        out=folder,
        resume=True,
    )


def measure(run, options):
    """Train and evaluate a run, unless its results exist."""
    folder = run.folder(options.out)
    if (folder / RESULTS).is_file():
        return
    rules = Rules.of(run.variant, ranks=run.ranks)
    train = train_card_policy if run.learner == "CardPolicy" else train_config
    agent = train(run, rules, folder, options.device)
    unfinished = folder / f"unfinished-{RESULTS}"
    evaluate_agent(rules, agent, deals=options.deals, split=options.split, out=unfinished, overwrite=True)
    unfinished.rename(folder / RESULTS)


def describe(rate, interval):
    return f"{rate:.1%} ({100 * interval[0]:.1f} to {100 * interval[1]:.1f})"


def print_pack_lengths(runs, out):
    print("| ranks | " + " | ".join(f"`{learner}`" for learner in LEARNERS) + " |")
    for ranks in PACK_LENGTHS:
        results = [load_results(run.folder(out) / RESULTS) for run in runs if run.ranks == ranks]
        print(f"| {ranks} | " + " | ".join(describe(one.win_rate, one.ci95) for one in results) + " |")


def print_seeds(runs, out):
    for variant in VARIANTS:
        results = [load_results(run.folder(out) / RESULTS) for run in runs if run.variant == variant]
        [group] = compare_agents(None, {"cards": results}).to_dict()["seed_groups"]
        seeds = ", ".join(f"{result.win_rate:.1%}" for result in results)
        print(f"{variant}: {describe(group['mean'], group['ci95'])}, and for each seed {seeds}")


def training_win_rates(folder):
    """The steps and win rates after the curve's last gap. Earlier points may be from one validation deal."""
    unbroken = takewhile(lambda point: "win_rate" in point, reversed(read_curve(folder)))
    return np.array([(point["steps"], point["win_rate"]) for point in unbroken])


def draw(axes, title, runs, out):
    for run in runs:
        curve = training_win_rates(run.folder(out))
        colour = f"C{LEARNERS.index(run.learner)}"
        axes.plot(curve[:, 0] / 1e6, curve[:, 1], color=colour, linewidth=1, label=run.learner)
    axes.set(title=title, xlim=0, ylim=(0, 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(alpha=0.3)


def plot(short_runs, long_runs, options):
    panels = {}
    for ranks in PACK_LENGTHS:
        panels[f"Titan, {ranks} ranks"] = [run for run in short_runs if run.ranks == ranks]
    for variant in VARIANTS:
        name = variant.replace("-", " ").title()
        panels[f"{name}, three seeds"] = [run for run in long_runs if run.variant == variant]
    figure = Figure(figsize=(10, 5.2), layout="constrained")
    all_axes = figure.subplots(2, 3, sharey=True).flatten()
    for axes, (title, runs) in zip(all_axes, panels.items(), strict=True):
        draw(axes, title, runs, options.out)
    all_axes[2].legend(loc="upper left")
    figure.supxlabel("millions of steps")
    figure.supylabel("win rate of recent training games")
    figure.savefig(options.plot, dpi=90)


def main(options):
    short_runs = [
        Run(learner, "titan", ranks, options.steps) for ranks in PACK_LENGTHS for learner in LEARNERS
    ]
    long_runs = [
        Run("cards", variant, 13, options.long_steps, seed) for variant in VARIANTS for seed in SEEDS
    ]
    Parallel(options.workers)(delayed(measure)(run, options) for run in long_runs + short_runs)
    print_pack_lengths(short_runs, options.out)
    print_seeds(long_runs, options.out)
    plot(short_runs, long_runs, options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("runs/from-the-cards"))
    parser.add_argument("--plot", type=Path, default=Path("cards.png"))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--workers", type=int, default=1, help="the number of runs that train at once")
    parser.add_argument("--steps", type=int, default=600_000, help="for the table of pack lengths")
    parser.add_argument("--long-steps", type=int, default=2_000_000, help="for the runs with three seeds")
    parser.add_argument("--deals", type=int, default=2000)
    parser.add_argument("--split", default="test", choices=["test", "validation"], help="tune on validation")
    main(parser.parse_args())
