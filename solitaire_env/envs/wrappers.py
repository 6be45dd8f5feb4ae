"""Wrappers for libraries that want the mask in another place."""

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete
from gymnasium.vector.utils import batch_space

from ..engine.checks import InputError


class MaskInObservation(gym.Wrapper[dict[str, Any], Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Make the observation a dict that holds the action mask too.

    The default keys are RLlib's. For Tianshou, pass `observation_key="obs", mask_key="mask"`.
    """

    def __init__(
        self, env: gym.Env[Any, Any], *, observation_key: str = "observations", mask_key: str = "action_mask"
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, observation_key=observation_key, mask_key=mask_key)
        gym.Wrapper.__init__(self, env)
        self._keys = (observation_key, mask_key)
        self.observation_space = _joint_space(self._keys, env.observation_space, env.action_space)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return _join(self._keys, observation, info["action_mask"]), info

    def step(self, action: Any) -> tuple[dict[str, Any], SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return _join(self._keys, observation, info["action_mask"]), reward, terminated, truncated, info


class VectorMaskInObservation(gym.vector.VectorWrapper):
    """`MaskInObservation` for a batch."""

    def __init__(
        self,
        env: gym.vector.VectorEnv[Any, Any, Any],
        *,
        observation_key: str = "observations",
        mask_key: str = "action_mask",
    ) -> None:
        if not isinstance(env, gym.vector.VectorEnv):
            raise InputError("expected a vector env; for a single one there is MaskInObservation")
        super().__init__(env)
        self._keys = (observation_key, mask_key)
        self.single_observation_space = _joint_space(
            self._keys, env.single_observation_space, env.single_action_space
        )
        self.observation_space = batch_space(self.single_observation_space, env.num_envs)
        self._masks: Any = None

    def __len__(self) -> int:
        return self.num_envs

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observations, info = self.env.reset(seed=seed, options=options and dict(options))
        masks = info["action_mask"]
        if self._masks is not None:  # the info of a partial reset leaves out the other games
            masks = np.where(info["_action_mask"][:, None], masks, self._masks)
        return self._remember_and_join(observations, masks), info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        for slot in np.flatnonzero(info.get("_final_obs", ())):
            last_mask = info["final_info"]["action_mask"][slot]
            info["final_obs"][slot] = _join(self._keys, info["final_obs"][slot], last_mask)
        return (
            self._remember_and_join(observations, info["action_mask"]),
            rewards,
            terminated,
            truncated,
            info,
        )

    def _remember_and_join(self, observations: Any, masks: Any) -> dict[str, Any]:
        self._masks = masks.copy()
        return _join(self._keys, observations, masks)


def _joint_space(keys: tuple[str, str], observations: gym.Space[Any], actions: gym.Space[Any]) -> Dict:
    if keys[0] == keys[1]:
        raise InputError(f"the observation and the mask need different keys, not both {keys[0]!r}")
    if not isinstance(actions, Discrete):
        raise InputError(f"expected a single env with discrete actions, not {actions}")
    return Dict({keys[0]: observations, keys[1]: Box(0, 1, (int(actions.n),), np.int8)})


def _join(keys: tuple[str, str], observation: Any, mask: Any) -> dict[str, Any]:
    return {keys[0]: observation, keys[1]: mask.copy()}
