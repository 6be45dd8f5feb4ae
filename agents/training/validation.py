"""Playing validation deals during training, and keeping the weights that win the most."""

import dataclasses
from pathlib import Path

from solitaire_env import VALIDATION_DEALS
from solitaire_env.core.options import MAX_EPISODE_STEPS

from ..evaluation.games import play_games
from ..storage.results import EnvConfig
from ..storage.weights import BEST, load_weights
from .learner import Learner

_BATCH = 1000


def count_wins(learner: Learner, count: int, max_episode_steps: int | None = None) -> int:
    """Play the first `count` validation deals with the learner's present weights."""
    env = EnvConfig(learner.rules, learner.options, max_episode_steps or MAX_EPISODE_STEPS)
    deals = VALIDATION_DEALS[:count]
    wins = 0
    for start in range(0, count, _BATCH):
        records = play_games(env, learner.agent(), deals[start : start + _BATCH])
        wins += sum(record.outcome == "won" for record in records)
    return wins


def validate(learner: Learner, count: int, steps: int, folder: Path) -> float:
    """Return the win rate on `count` deals, and save the weights if they are the run's best so far."""
    wins = count_wins(learner, count)
    best = folder / BEST
    if not best.is_file() or wins >= load_weights(best).notes["validation_wins"]:
        notes = {"steps": steps, "validation_deals": count, "validation_wins": wins}
        dataclasses.replace(learner.weights(), notes=notes).save(best)
    return wins / count


def compile_kernels(learner: Learner) -> None:
    """Play one move, so that compiling does not count towards a timed run."""
    count_wins(learner, 1, max_episode_steps=1)
