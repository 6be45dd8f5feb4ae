"""Learning a policy with sb3-contrib's MaskablePPO."""

import io
from pathlib import Path
from statistics import fmean

from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import FloatSchedule, LinearSchedule

from solitaire_env import EnvOptions, Rules

from ..players.agent import Agent
from ..players.networks import policy_agent
from ..sb3 import ByteMaskBuffer, MoveScoringPolicy, SolitaireVecEnv
from ..storage.config import Ppo, scheduled
from ..storage.files import write_atomically
from ..storage.runs import MODEL
from .learner import Learner, Round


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
        )
        layers = {"net_arch": {"pi": config.policy_layers, "vf": config.value_layers}}
        self._model = MaskablePPO(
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
            policy_kwargs=layers | ({"rules": rules} if scoring else {}),
            seed=seed % 2**32,  # all that SB3 takes
            device=device,
        )
        env.seed(seed)
        self._model.set_logger(Logger(folder=None, output_formats=[]))
        self.module, self.optimiser = self._model.policy, self._model.policy.optimizer

    def learn(self, steps: int, progress: float) -> Round:
        model, config, endings = self._model, self._config, _Endings()
        model.lr_schedule = FloatSchedule(scheduled(config.learning_rate, progress))
        model.ent_coef = scheduled(config.entropy, progress)
        model.num_timesteps, rollout = steps, config.games * config.rollout_steps
        model.learn(rollout, endings, log_interval=2**62, reset_num_timesteps=False)
        metrics = dict(model.logger.name_to_value)
        if games := model.ep_info_buffer:
            metrics["rollout/ep_rew_mean"] = fmean(game["r"] for game in games)
            metrics["rollout/ep_len_mean"] = fmean(game["l"] for game in games)
        return Round(rollout, endings.wins, metrics)

    def agent(self) -> Agent:
        return policy_agent(self.rules, self.options, self.weights())

    def finish(self, folder: Path) -> None:
        archive = io.BytesIO()
        self._model._setup_lr_schedule()  # the whole run's, in place of the last round's
        self._model.save(archive)
        write_atomically(folder / MODEL, archive.getvalue())


def _schedule(start: float, end: float) -> float | LinearSchedule:
    return start if start == end else LinearSchedule(start, end, end_fraction=1.0)


class _Endings(BaseCallback):
    def __init__(self) -> None:
        super().__init__()
        self.wins: list[bool] = []

    def _on_step(self) -> bool:
        self.wins += [self.locals["infos"][slot]["is_success"] for slot in self.locals["dones"].nonzero()[0]]
        return True
