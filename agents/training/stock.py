"""sb3-contrib's own MaskablePPO: the learner of `--config mlp`, and the `model.zip` of every PPO run."""

import io
from pathlib import Path
from typing import Any

from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import FloatSchedule, LinearSchedule

from solitaire_env import EnvOptions, Rules

from ..sb3 import ByteMaskBuffer, MoveScoringPolicy, SolitaireVecEnv
from ..storage.config import Ppo, scheduled
from ..storage.files import write_atomically
from ..storage.runs import MODEL
from .learner import Episode, Iteration, Learner


class MlpLearner(Learner):
    """Trains the stock `MlpPolicy` on the `"onehot"` observation, one rollout in each iteration."""

    def __init__(self, rules: Rules, config: Ppo, seed: int, device: str) -> None:
        self.network = "mlp"
        self.rules = rules
        self.options = EnvOptions(observation="onehot", reward=config.reward)
        self._config = config
        self._model = stock_model(rules, config, device, seed)
        self.module = self._model.policy
        self.optimisers = [self._model.policy.optimizer]

    def learn(self, steps: int, progress: float) -> Iteration:
        model, config = self._model, self._config
        model.lr_schedule = FloatSchedule(scheduled(config.learning_rate, progress))
        model.ent_coef = scheduled(config.entropy, progress)
        model.num_timesteps = steps
        rollout = config.games * config.rollout_steps
        recorder = _EpisodeRecorder()
        model.learn(rollout, recorder, log_interval=2**62, reset_num_timesteps=False)
        return Iteration(rollout, dict(model.logger.name_to_value), recorder.episodes)

    def finish(self, folder: Path) -> None:
        save_model(self._model, self._config, folder)


class _EpisodeRecorder(BaseCallback):
    def __init__(self) -> None:
        super().__init__()
        self.episodes: list[Episode] = []

    def _on_step(self) -> bool:
        for slot in self.locals["dones"].nonzero()[0].tolist():
            info = self.locals["infos"][slot]
            self.episodes.append(
                Episode(info["is_success"], slot, info["episode"]["r"], info["episode"]["l"])
            )
        return True


def stock_model(rules: Rules, config: Ppo, device: str, seed: int | None = None) -> MaskablePPO:
    """A new MaskablePPO with the config's policy and settings."""
    scores_moves = config.policy == "move-scoring"
    env = SolitaireVecEnv(
        rules,
        config.games,
        max_episode_steps=config.max_episode_steps,
        observation="board" if scores_moves else "onehot",
        reward=config.reward,
        step_infos=False,
    )
    policy_kwargs: dict[str, Any] = {
        "net_arch": {"pi": config.policy_layers, "vf": config.value_layers},
        "optimizer_kwargs": {"eps": 1e-5, "fused": True},
    }
    if scores_moves:
        policy_kwargs |= {"rules": rules, "features": config.features}
    start, end = config.learning_rate
    model = MaskablePPO(
        MoveScoringPolicy if scores_moves else "MlpPolicy",
        env,
        learning_rate=start if start == end else LinearSchedule(start, end, end_fraction=1.0),
        n_steps=config.rollout_steps,
        batch_size=config.batch_size,
        n_epochs=config.epochs,
        gamma=config.gamma,
        gae_lambda=config.gae_lambda,
        clip_range=config.clip_range,
        rollout_buffer_class=ByteMaskBuffer,
        policy_kwargs=policy_kwargs,
        seed=None if seed is None else seed % 2**32,  # SB3 takes only 32 bits, but the env takes them all.
        device=device,
    )
    if seed is not None:
        env.seed(seed)
    model.set_logger(Logger(folder=None, output_formats=[]))
    return model


def save_model(model: MaskablePPO, config: Ppo, folder: Path) -> None:
    """Save SB3's zip, with the settings of the whole run instead of those of the last iteration."""
    model._setup_lr_schedule()
    model.ent_coef = config.entropy[0]  # SB3 has no schedule for it, so it gets the start.
    archive = io.BytesIO()
    model.save(archive)
    write_atomically(folder / MODEL, archive.getvalue())
