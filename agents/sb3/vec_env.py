"""The batched environment as SB3 wants it."""

import time
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from solitaire_env import EnvOptions, Rules
from solitaire_env.engine.checks import InputError, check_choice, check_integer
from solitaire_env.envs.batch import Batch, StepBuffers
from solitaire_env.envs.options import MAX_EPISODE_STEPS, resolve_options
from solitaire_env.envs.owner import BatchOwner, check_start, start_option
from solitaire_env.render.screen import METADATA, Screen

_RENDER_MODES = (None, "rgb_array")
_FIXED = {
    *(field.name for field in (*fields(Rules), *fields(EnvOptions))),
    *(
        "variant",
        "rules",
        "moves",
        "deals",
        "states",
        "num_envs",
        "max_episode_steps",
        "observation_space",
        "action_space",
    ),
}


class SolitaireVecEnv(BatchOwner, VecEnv):
    """An SB3 `VecEnv` that steps all its games in one compiled call.

    A game's info is empty until its last step, which has the single env's keys and SB3's own:
    `episode`, `terminal_observation` and `TimeLimit.truncated`. Masks come from `action_masks()`.

    Args:
        variant: A variant's name or a `Rules`.
        num_envs: The number of games.
        max_episode_steps: Steps before a game is truncated.
        deals: A range or list of the deal numbers that resets draw from. The default is `TRAINING_DEALS`.
        render_mode: None or `"rgb_array"`.
        options: `rules`, `deal_when` and the fields of `EnvOptions`.
    """

    def __init__(
        self,
        variant: str | Rules = "titan",
        num_envs: int = 1,
        *,
        max_episode_steps: int | None = MAX_EPISODE_STEPS,
        deals: Sequence[int] | None = None,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        check_choice("render_mode", render_mode, _RENDER_MODES)
        num_envs = check_integer("num_envs", num_envs, 1)
        self._batch = Batch(*resolve_options(variant, options, "deals"), num_envs, max_episode_steps, deals)
        self._returns, self._lengths = np.zeros(num_envs), np.zeros(num_envs, np.int64)
        self.render_mode = render_mode
        super().__init__(num_envs, self._batch.observation_space, self._batch.action_space)
        self.metadata["render_fps"] = METADATA["render_fps"]

    def reset(self) -> NDArray[Any]:
        starts = [check_start(self._batch, *start_option(options)) for options in self._options]
        for slot, seed in enumerate(self._seeds):
            if seed is not None:
                self._batch.seed(slot, seed)
        self._batch.start(np.arange(self.num_envs), starts)
        self._reset_seeds()
        self._reset_options()
        self._returns[:], self._lengths[:], self._started = 0, 0, time.monotonic()
        buffers = self._batch.observe()
        self.reset_infos = [_info(buffers, slot) for slot in range(self.num_envs)]
        return buffers.observations

    def step_async(self, actions: NDArray[Any]) -> None:
        self._require_reset()
        self._actions = self._batch.check_actions(actions)

    def step_wait(self) -> VecEnvStepReturn:
        buffers = self._batch.new_buffers()  # SB3 holds on to the last step's arrays
        self._batch.step(self._actions, buffers)
        rewards = buffers.rewards.astype(np.float32)
        dones = buffers.terminated | buffers.truncated
        self._returns += buffers.rewards
        self._lengths += 1
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        if len(over := np.flatnonzero(dones)):
            for slot in over.tolist():
                infos[slot] = self._final_info(buffers, slot)
            self._returns[over], self._lengths[over] = 0, 0
            self._batch.start(over)
            self._batch.observe(buffers, over)
            for slot in over.tolist():
                self.reset_infos[slot] = _info(buffers, slot)
        return buffers.observations, rewards, dones, infos

    def get_images(self) -> list[Any]:
        self._require_reset()
        return [Screen().render("rgb_array", self._batch.game(slot), None) for slot in range(self.num_envs)]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        value = getattr(self, attr_name)
        each_its_own = attr_name == "states" or (attr_name == "moves" and self._batch.options.menu_size)
        return [value[slot] if each_its_own else value for slot in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if indices is not None:
            raise InputError("the games of a SolitaireVecEnv share their attributes; leave out indices")
        if attr_name == "render_mode":
            check_choice("render_mode", value, _RENDER_MODES)
        elif attr_name.lstrip("_") in _FIXED:
            raise InputError(f"{attr_name} is fixed when a SolitaireVecEnv is made; make a new one")
        setattr(self, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        check_choice("env method", method_name, ["action_masks"])
        masks = self.action_masks()
        return list(masks if indices is None else masks[list(self._get_indices(indices))])

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        """True for `Monitor`, whose episode statistics this env gives itself."""
        return [wrapper_class.__name__ == "Monitor" for _ in self._get_indices(indices)]

    def close(self) -> None:
        """There is nothing to release."""

    def _final_info(self, buffers: StepBuffers, slot: int) -> dict[str, Any]:
        seconds = time.monotonic() - self._started
        return _info(buffers, slot) | {
            "terminal_observation": buffers.observations[slot].copy(),
            "TimeLimit.truncated": not buffers.terminated[slot],
            "episode": {"r": float(self._returns[slot]), "l": int(self._lengths[slot]), "t": seconds},
        }


def _info(buffers: StepBuffers, slot: int) -> dict[str, Any]:
    """One game's info, as the single env gives it."""
    return {
        key: rows[slot].copy() if rows.ndim > 1 else rows.item(slot) for key, rows in buffers.info().items()
    }
