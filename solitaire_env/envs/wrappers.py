"""Wrappers for libraries that expect the action mask in the observation, or another vector env interface."""

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Box, Dict, Discrete
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from ..engine.checks import InputError, to_numpy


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
        observations, info = self.env.reset(seed=seed, options=options and dict(options))
        masks = info["action_mask"]
        if self._masks is not None:  # After a partial reset, the info lacks the masks of the other games.
            self._masks[info["_action_mask"]] = masks[info["_action_mask"]]
            masks = self._masks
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


class TianshouVectorEnv:
    """An adapter from a vector env to Tianshou's `Collector`, which steps and resets games by their ids.

    The wrapped env always steps all of its games, so a game that a step omits must be reset before its next
    step. A `Collector` omits only games that it no longer needs. It is the attribute `envs`, and the spaces
    are those of one game.

    Args:
        envs: A solitaire vector env with the default autoreset mode, optionally in `VectorMaskInObservation`.
    """

    is_async = False

    def __init__(self, envs: gym.vector.VectorEnv[Any, Any, Any]) -> None:
        if not isinstance(envs, gym.vector.VectorEnv):
            raise InputError("expected a vector env, as gym.make_vec gives")
        if hasattr(envs.unwrapped, "device"):
            raise InputError("Tianshou's Collector needs NumPy arrays; make the env without a device")
        if envs.metadata["autoreset_mode"] is not AutoresetMode.NEXT_STEP:
            raise InputError("Tianshou resets games by itself; leave autoreset_mode at its default")
        self.envs = envs
        self.observation_space = envs.single_observation_space
        self.action_space = envs.single_action_space
        self._in_play = np.zeros(envs.num_envs, np.bool_)
        self._masks = np.zeros((envs.num_envs, gym.spaces.flatdim(self.action_space)), np.int8)

    def __len__(self) -> int:
        return self.envs.num_envs

    def reset(
        self, env_id: ArrayLike | None = None, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """Reset the games in `env_id`, or all. Return arrays of their observations and their info dicts."""
        slots = self._slots(env_id)
        chosen = np.zeros(len(self), np.bool_)
        chosen[slots] = True
        only = {} if chosen.all() else {"reset_mask": chosen}
        observations, info = self.envs.reset(seed=seed, options=(options or {}) | only)
        self._in_play[slots] = True
        self._masks[slots] = info["action_mask"][slots]
        return _rows(observations, slots), _infos(info, slots)

    def step(self, action: ArrayLike, id: ArrayLike | None = None) -> tuple[NDArray[Any], ...]:
        """Step the games in `id`, or all. Return their observations, rewards, two end flags and infos.

        It raises `ResetNeeded` if one of them is over, or the previous step omitted it.
        """
        slots = self._slots(id)
        given = to_numpy(action)
        if not self._in_play[slots].all():
            raise ResetNeeded(
                f"game {slots[self._in_play[slots].argmin()]} is over or was left out; reset it"
            )
        if given.shape != slots.shape or given.dtype.kind not in "iu":
            raise InputError(f"expected {len(slots)} integer actions, not {given.dtype} {given.shape}")
        actions = self._masks.argmax(axis=1)  # Each omitted game plays an allowed action.
        actions[slots] = given
        observations, rewards, terminated, truncated, info = self.envs.step(actions)
        self._masks = info["action_mask"]
        self._in_play[:] = False
        self._in_play[slots] = ~(terminated | truncated)[slots]
        results = rewards[slots], terminated[slots], truncated[slots]
        return _rows(observations, slots), *results, _infos(info, slots)

    def render(self) -> Any:
        """Return the frames of the wrapped env."""
        return self.envs.render()

    def close(self) -> None:
        """Close the wrapped env."""
        self.envs.close()

    def _slots(self, ids: Any) -> NDArray[np.int64]:
        slots = np.arange(len(self))
        return slots if ids is None else np.atleast_1d(slots[ids])


def _rows(batch: Any, slots: NDArray[np.int64]) -> NDArray[Any]:
    """Select rows of an array. For a dict of arrays, return an array with one dict for each row."""
    if not isinstance(batch, dict):
        return np.asarray(batch[slots])
    columns = [values[slots] for values in batch.values()]
    return np.array([dict(zip(batch, row, strict=True)) for row in zip(*columns, strict=True)])


def _infos(info: dict[str, Any], slots: NDArray[np.int64]) -> NDArray[Any]:
    """One info dict for each slot. Tianshou stores every info, so the large, unused mask is omitted."""
    kept = {key: values for key, values in info.items() if key[0] != "_" and isinstance(values, np.ndarray)}
    del kept["action_mask"]
    return _rows(kept, slots)


def _joint_space(keys: tuple[str, str], observations: gym.Space[Any], actions: gym.Space[Any]) -> Dict:
    if keys[0] == keys[1]:
        raise InputError(f"the observation and the mask need different keys, not both {keys[0]!r}")
    if not isinstance(actions, Discrete):
        raise InputError(f"expected a single env with discrete actions, not {actions}")
    return Dict({keys[0]: observations, keys[1]: Box(0, 1, (int(actions.n),), np.int8)})


def _join(keys: tuple[str, str], observation: Any, mask: Any) -> dict[str, Any]:
    return {keys[0]: observation, keys[1]: _copy(mask)}


def _copy(array: Any) -> Any:
    return array.copy() if isinstance(array, np.ndarray) else array.clone()
