"""sb3-contrib's own MaskablePPO: the learner of `--config mlp`, and the `model.zip` of every PPO run."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import FloatSchedule, LinearSchedule

from solitaire_env import EnvOptions, Rules

from ..sb3 import ByteMaskBuffer, MoveScoringPolicy, SolitaireVecEnv
from ..storage.config import Ppo, scheduled
from ..storage.files import write_atomically
from ..storage.runs import MODEL
from .games import FinishedGame
from .learner import Iteration, Learner


class MlpLearner(Learner):
    """Trains the stock `MlpPolicy` on the `"onehot"` observation, one rollout in each iteration."""

    def __init__(
        self, rules: Rules, config: Ppo, deals: Sequence[int], seed: int, device: torch.device
    ) -> None:
        self._config = config
        envs = _make_envs(rules, config, "onehot", deals)
        envs.seed(seed)
        self._model = _make_model("MlpPolicy", {}, envs, config, device)
        options = EnvOptions(observation="onehot", reward=config.reward)
        super().__init__(config.policy, rules, options, self._model.policy, [self._model.policy.optimizer])

    def learn(self, steps: int, progress: float) -> Iteration:
        model, config = self._model, self._config
        model.lr_schedule = FloatSchedule(scheduled(config.learning_rate, progress))
        model.ent_coef = scheduled(config.entropy, progress)
        model.num_timesteps = steps
        rollout = config.games * config.rollout_steps
        recorder = _GameRecorder()
        model.learn(rollout, recorder, log_interval=2**62, reset_num_timesteps=False)
        return Iteration(rollout, dict(model.logger.name_to_value), recorder.games)

    def save_model(self, folder: Path, steps: int) -> None:
        _save(self._model, self._config, steps, folder)


class _GameRecorder(BaseCallback):
    def __init__(self) -> None:
        super().__init__()
        self.games: list[FinishedGame] = []

    def _on_step(self) -> bool:
        for slot in self.locals["dones"].nonzero()[0].tolist():
            info = self.locals["infos"][slot]
            self.games.append(
                FinishedGame(info["is_success"], slot, info["episode"]["r"], info["episode"]["l"])
            )
        return True


def save_move_scoring_model(
    network: torch.nn.Module, rules: Rules, config: Ppo, steps: int, folder: Path
) -> None:
    """Save the weights of a move-scoring network in a `MoveScoringPolicy`."""
    keywords = {"rules": rules, "features": config.features}
    model = _make_model(MoveScoringPolicy, keywords, _make_envs(rules, config, "board"), config, "cpu")
    model.policy.load_state_dict(network.state_dict())
    _save(model, config, steps, folder)


def _make_envs(
    rules: Rules, config: Ppo, observation: str, deals: Sequence[int] | None = None
) -> SolitaireVecEnv:
    return SolitaireVecEnv(
        rules,
        config.games,
        max_episode_steps=config.max_episode_steps,
        deals=deals,
        observation=observation,
        reward=config.reward,
        step_infos=False,
    )


def _make_model(
    policy: Any, keywords: dict[str, Any], envs: SolitaireVecEnv, config: Ppo, device: torch.device | str
) -> MaskablePPO:
    """A MaskablePPO with the config's settings. It gets no seed, with which it would reseed every GPU too."""
    policy_kwargs = {
        "net_arch": {"pi": config.policy_layers, "vf": config.value_layers},
        "optimizer_kwargs": {"eps": 1e-5, "fused": True},
        **keywords,
    }
    start, end = config.learning_rate
    model = MaskablePPO(
        policy,
        envs,
        learning_rate=start if start == end else LinearSchedule(start, end, end_fraction=1.0),
        n_steps=config.rollout_steps,
        batch_size=config.batch_size,
        n_epochs=config.epochs,
        gamma=config.gamma,
        gae_lambda=config.gae_lambda,
        clip_range=config.clip_range,
        rollout_buffer_class=ByteMaskBuffer,
        policy_kwargs=policy_kwargs,
        device=device,
    )
    model.set_logger(Logger(folder=None, output_formats=[]))
    return model


def _save(model: MaskablePPO, config: Ppo, steps: int, folder: Path) -> None:
    """Save SB3's zip, with the settings of the whole run instead of those of the last iteration."""
    model.num_timesteps = steps
    model.lr_schedule = FloatSchedule(model.learning_rate)
    model.ent_coef = config.entropy[0]  # SB3 has no schedule for it, so it gets the start.
    archive = io.BytesIO()
    model.save(archive)
    write_atomically(folder / MODEL, archive.getvalue())
