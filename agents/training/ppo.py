"""Learning a policy with sb3-contrib's MaskablePPO."""

import io
from collections import deque
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from typing import Any

from numpy.typing import NDArray
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import FloatSchedule, LinearSchedule

from solitaire_env import EnvOptions, Rules

from ..players.agent import Agent
from ..players.networks import policy_agent
from ..sb3 import ByteMaskBuffer, MoveScoringPolicy, SolitaireVecEnv
from ..sb3.ppo import MoveScoringPPO
from ..storage.config import Ppo, scheduled
from ..storage.files import write_atomically
from ..storage.runs import MODEL
from .learner import Learner, Round

_RECENT_GAMES = 100  # SB3's own logs also average over this many games.
_MAX_STORED_STEPS = 2**17
"""The longest rollout whose features are stored. A step takes up to about 7 kB."""
_MIN_SHARD = 128
"""The fewest games, and steps of a minibatch, for one thread. With fewer, it mostly waits for the GIL."""


class PpoLearner(Learner):
    """Trains the move-scoring policy or the stock `MlpPolicy`. A round is one rollout and its update."""

    def __init__(self, rules: Rules, config: Ppo, seed: int, device: str, threads: int = 1) -> None:
        scores_moves = config.policy == "move-scoring"
        self.network = config.policy
        self.rules = rules
        self.options = EnvOptions(observation="board" if scores_moves else "onehot", reward=config.reward)
        self._config = config
        env = SolitaireVecEnv(
            rules,
            config.games,
            max_episode_steps=config.max_episode_steps,
            observation=self.options.observation,
            reward=config.reward,
            step_infos=False,
        )
        policy_kwargs: dict[str, Any] = {
            "net_arch": {"pi": config.policy_layers, "vf": config.value_layers},
            "optimizer_kwargs": {"eps": 1e-5, "fused": True},
        }
        if scores_moves:
            policy_kwargs |= {"rules": rules, "features": config.features}
        if uses_own_threads(config):
            _compile_trainer_kernels()
        self._model = _algorithm(config, threads)(
            MoveScoringPolicy if scores_moves else "MlpPolicy",
            env,
            learning_rate=_schedule(*config.learning_rate),
            n_steps=config.rollout_steps,
            batch_size=config.batch_size,
            n_epochs=config.epochs,
            gamma=config.gamma,
            gae_lambda=config.gae_lambda,
            clip_range=config.clip_range,
            rollout_buffer_class=ByteMaskBuffer,
            policy_kwargs=policy_kwargs,
            seed=seed % 2**32,  # SB3 takes only 32 bits, but the env takes the whole seed.
            device=device,
        )
        env.seed(seed)
        self._model.set_logger(_silent_logger())
        self._recent: deque[dict[str, float]] = deque(maxlen=_RECENT_GAMES)
        self.module = self._model.policy
        self.optimiser = self._model.policy.optimizer

    def learn(self, steps: int, progress: float) -> Round:
        model = self._model
        config = self._config
        model.lr_schedule = FloatSchedule(scheduled(config.learning_rate, progress))
        model.ent_coef = scheduled(config.entropy, progress)
        model.rollout_buffer.gae_lambda = _gae_lambda(config, steps)
        model.num_timesteps = steps
        model.ep_info_buffer = finished = deque[Any]()
        model.ep_success_buffer = wins = deque[bool]()
        rollout = config.games * config.rollout_steps
        model.learn(rollout, log_interval=2**62, reset_num_timesteps=False)
        self._recent.extend(finished)
        metrics = dict(model.logger.name_to_value)
        if self._recent:
            metrics["rollout/ep_rew_mean"] = fmean(game["r"] for game in self._recent)
            metrics["rollout/ep_len_mean"] = fmean(game["l"] for game in self._recent)
        return Round(rollout, list(wins), metrics, [game["slot"] for game in finished])

    def agent(self) -> Agent:
        return policy_agent(self.rules, self.options, self.weights())

    def finish(self, folder: Path) -> None:
        """Save SB3's zip, with the settings of the whole run instead of those of the last round."""
        self._model._setup_lr_schedule()
        self._model.ent_coef = self._config.entropy[0]  # SB3 has no schedule for it, so it gets the start.
        self._model.ep_info_buffer = self._model.ep_success_buffer = None  # SB3 creates new ones.
        archive = io.BytesIO()
        self._model.save(archive)
        write_atomically(folder / MODEL, archive.getvalue())


class _StockPPO(MaskablePPO):
    """MaskablePPO that also records which slot of the batch played each finished game."""

    def _update_info_buffer(self, infos: list[dict[str, Any]], dones: NDArray[Any] | None = None) -> None:
        assert dones is not None
        for slot in dones.nonzero()[0].tolist():
            infos[slot]["episode"]["slot"] = slot
        super()._update_info_buffer(infos, dones)


def uses_own_threads(config: Ppo) -> bool:
    """Whether `MoveScoringPPO` trains this config. Otherwise the stock class does, on torch's threads.

    The stock class stores boards instead of features, so a long rollout takes less memory. But it has no
    `patience`.
    """
    fits = config.games * config.rollout_steps <= _MAX_STORED_STEPS
    return config.policy == "move-scoring" and (fits or _patience(config) > 0)


def _algorithm(config: Ppo, threads: int) -> Callable[..., MaskablePPO]:
    if not uses_own_threads(config):
        return _StockPPO
    useful_threads = max(min(config.games, config.batch_size) // _MIN_SHARD, 1)
    return partial(
        MoveScoringPPO,
        patience=_patience(config),
        min_probability=config.min_probability,
        threads=min(threads, useful_threads),
    )


def _gae_lambda(config: Ppo, steps: int) -> float:
    """An untrained critic cannot judge positions, so early advantages rely more on the actual rewards."""
    if steps >= config.gae_warmup_steps:
        return config.gae_lambda
    return scheduled((1.0, config.gae_lambda), steps / config.gae_warmup_steps)


def _patience(config: Ppo) -> int:
    """Only the shaped reward shows progress often enough to end a game that makes none."""
    return config.patience if config.reward == "shaped" else 0


@cache
def _compile_trainer_kernels() -> None:
    """Train a tiny model, so that compiling does not use the first seconds of a timed run."""
    env = SolitaireVecEnv("titan", 2)
    model = MoveScoringPPO(MoveScoringPolicy, env, n_steps=2, batch_size=4, n_epochs=1, device="cpu")
    model.set_logger(_silent_logger())
    model.learn(1)


def _silent_logger() -> Logger:
    return Logger(folder=None, output_formats=[])


def _schedule(start: float, end: float) -> float | LinearSchedule:
    return start if start == end else LinearSchedule(start, end, end_fraction=1.0)
