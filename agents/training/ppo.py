"""Learning a policy with sb3-contrib's MaskablePPO."""

import io
from collections import deque
from collections.abc import Callable
from functools import partial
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

_RECENT_GAMES = 100  # as in SB3's own logs
_MOST_FEATURES_KEPT = 2**17
"""Steps in a rollout, each of about 7 kB. A longer one keeps boards, unless it needs `patience`."""


class PpoLearner(Learner):
    def __init__(self, rules: Rules, config: Ppo, seed: int, device: str) -> None:
        scoring = config.policy == "move-scoring"
        self.network, self.rules, self._config = config.policy, rules, config
        self.options = EnvOptions(observation="board" if scoring else "onehot", reward=config.reward)
        env = SolitaireVecEnv(
            rules,
            config.games,
            max_episode_steps=config.max_episode_steps,
            observation=self.options.observation,
            reward=config.reward,
            step_infos=False,
        )
        layers = {"net_arch": {"pi": config.policy_layers, "vf": config.value_layers}}
        own = {"rules": rules, "features": config.features} if scoring else {}
        self._model = _algorithm(config)(
            MoveScoringPolicy if scoring else "MlpPolicy",
            env,
            learning_rate=_schedule(*config.learning_rate),
            n_steps=config.rollout_steps,
            batch_size=config.batch_size,
            n_epochs=config.epochs,
            gamma=config.gamma,
            gae_lambda=config.gae_lambda,
            clip_range=config.clip_range,
            rollout_buffer_class=ByteMaskBuffer,
            policy_kwargs=layers | own | {"optimizer_kwargs": {"eps": 1e-5, "fused": True}},
            seed=seed % 2**32,  # all that SB3 takes
            device=device,
        )
        env.seed(seed)
        self._recent: deque[dict[str, float]] = deque(maxlen=_RECENT_GAMES)
        self._model.set_logger(Logger(folder=None, output_formats=[]))
        self.module, self.optimiser = self._model.policy, self._model.policy.optimizer

    def learn(self, steps: int, progress: float) -> Round:
        model, config = self._model, self._config
        model.lr_schedule = FloatSchedule(scheduled(config.learning_rate, progress))
        model.ent_coef = scheduled(config.entropy, progress)
        model.num_timesteps, rollout = steps, config.games * config.rollout_steps
        model.ep_info_buffer, model.ep_success_buffer = ended, wins = deque[Any](), deque[bool]()
        model.learn(rollout, log_interval=2**62, reset_num_timesteps=False)
        self._recent.extend(ended)
        metrics = dict(model.logger.name_to_value)
        if self._recent:
            metrics["rollout/ep_rew_mean"] = fmean(game["r"] for game in self._recent)
            metrics["rollout/ep_len_mean"] = fmean(game["l"] for game in self._recent)
        return Round(rollout, list(wins), metrics, [game["slot"] for game in ended])

    def agent(self) -> Agent:
        return policy_agent(self.rules, self.options, self.weights())

    def finish(self, folder: Path) -> None:
        archive = io.BytesIO()
        self._model._setup_lr_schedule()  # the whole run's, in place of the last round's
        self._model.ent_coef = self._config.entropy[0]  # SB3 has no schedule for it, so it gets the start.
        self._model.ep_info_buffer = self._model.ep_success_buffer = None  # SB3 makes its own again
        self._model.save(archive)
        write_atomically(folder / MODEL, archive.getvalue())


class _StockPPO(MaskablePPO):
    """MaskablePPO that also records which slot of the batch played each finished game."""

    def _update_info_buffer(self, infos: list[dict[str, Any]], dones: NDArray[Any] | None = None) -> None:
        assert dones is not None
        for slot in dones.nonzero()[0].tolist():
            infos[slot]["episode"]["slot"] = slot
        super()._update_info_buffer(infos, dones)


def _algorithm(config: Ppo) -> Callable[..., MaskablePPO]:
    patience = config.patience if config.reward == "shaped" else 0
    fits = config.games * config.rollout_steps <= _MOST_FEATURES_KEPT
    if config.policy == "move-scoring" and (fits or patience):
        return partial(MoveScoringPPO, patience=patience)
    return _StockPPO


def _schedule(start: float, end: float) -> float | LinearSchedule:
    return start if start == end else LinearSchedule(start, end, end_fraction=1.0)
