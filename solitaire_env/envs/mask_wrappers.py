"""Wrappers for libraries that expect the action mask in the observation."""

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete
from gymnasium.vector.utils import batch_space

from ..engine.checks import InputError


class MaskInObservation(gym.Wrapper[dict[str, Any], Any, Any, Any], gym.utils.RecordConstructorArgs):
    """A wrapper that makes the observation a dict of the original observation and the action mask.

    The default keys are those of RLlib. For Tianshou, pass `observation_key="obs", mask_key="mask"`.

    Args:
        env: A single solitaire env.
        observation_key: The key of the original observation.
        mask_key: The key of the mask, an int8 array of shape (number of actions,).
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
        """Reset the wrapped env, and return its result with the observation as a dict."""
        observation, info = self.env.reset(seed=seed, options=options)
        return _join(self._keys, observation, info["action_mask"]), info

    def step(self, action: Any) -> tuple[dict[str, Any], SupportsFloat, bool, bool, dict[str, Any]]:
        """Step the wrapped env, and return its result with the observation as a dict."""
        observation, reward, terminated, truncated, info = self.env.step(action)
        return _join(self._keys, observation, info["action_mask"]), reward, terminated, truncated, info


class VectorMaskInObservation(gym.vector.VectorWrapper):
    """`MaskInObservation` for a vector env. The masks have shape (num_envs, number of actions)."""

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

    @property
    def autoreset_mode(self) -> Any:
        """The wrapped env's autoreset mode. TorchRL reads it from the outermost env."""
        return self.metadata["autoreset_mode"]

    def __len__(self) -> int:
        return self.num_envs

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Reset the wrapped env, and return its result with the observations as a dict."""
        if options is not None:
            options = dict(options)  # Gymnasium's vector envs remove "reset_mask" from the dict.
        observations, info = self.env.reset(seed=seed, options=options)
        masks = info["action_mask"]
        if self._masks is not None:  # After a partial reset, the info lacks the masks of the other games.
            was_reset = info["_action_mask"]
            masks = _copy(self._masks)
            masks[was_reset] = info["action_mask"][was_reset]
        return self._remember_and_join(observations, masks), info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """Step the wrapped env, and return its result with the observations, also final ones, as dicts."""
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        final = info.get("final_obs")
        if isinstance(final, np.ndarray):
            for slot in np.flatnonzero(info["_final_obs"]):
                final[slot] = _join(self._keys, final[slot], info["final_info"]["action_mask"][slot])
        elif final is not None:  # An env with a device returns one tensor for all games.
            info["final_obs"] = _join(self._keys, final, info["final_info"]["action_mask"])
        joined = self._remember_and_join(observations, info["action_mask"])
        return joined, rewards, terminated, truncated, info

    def _remember_and_join(self, observations: Any, masks: Any) -> dict[str, Any]:
        self._masks = _copy(masks)
        return _join(self._keys, observations, masks)


def _joint_space(keys: tuple[str, str], observations: gym.Space[Any], actions: gym.Space[Any]) -> Dict:
    observation_key, mask_key = keys
    if observation_key == mask_key:
        raise InputError(f"the observation and the mask need different keys, not both {mask_key!r}")
    if not isinstance(actions, Discrete):
        raise InputError(f"expected a single env with discrete actions, not {actions}")
    return Dict({observation_key: observations, mask_key: Box(0, 1, (int(actions.n),), np.int8)})


def _join(keys: tuple[str, str], observation: Any, mask: Any) -> dict[str, Any]:
    observation_key, mask_key = keys
    return {observation_key: observation, mask_key: _copy(mask)}


def _copy(array: Any) -> Any:
    return array.copy() if isinstance(array, np.ndarray) else array.clone()
