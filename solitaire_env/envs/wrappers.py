"""Wrappers for libraries that want the mask in another place, or a batch of another kind."""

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

    @property
    def autoreset_mode(self) -> Any:
        """TorchRL looks for it on the outermost env."""
        return self.metadata["autoreset_mode"]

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


class TianshouVectorEnv:
    """A batch from `gym.make_vec`, as Tianshou's `Collector` takes it: games step and reset by their ids.

    The games of a batch move together, so one that a step leaves out must be reset before its next step.
    A `Collector` leaves out only games that it has no more use for.
    """

    is_async = False

    def __init__(self, envs: gym.vector.VectorEnv[Any, Any, Any]) -> None:
        if not isinstance(envs, gym.vector.VectorEnv):
            raise InputError("expected a vector env, as gym.make_vec gives")
        if envs.metadata["autoreset_mode"] is not AutoresetMode.NEXT_STEP:
            raise InputError("Tianshou resets games by itself; leave autoreset_mode at its default")
        self.envs = envs
        self.observation_space, self.action_space = envs.single_observation_space, envs.single_action_space
        self._in_play = np.zeros(envs.num_envs, np.bool_)
        self._masks = np.zeros((envs.num_envs, gym.spaces.flatdim(self.action_space)), np.int8)

    def __len__(self) -> int:
        return self.envs.num_envs

    def reset(
        self, env_id: ArrayLike | None = None, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        slots, chosen = self._slots(env_id), np.zeros(len(self), np.bool_)
        chosen[slots] = True
        only = {} if chosen.all() else {"reset_mask": chosen}
        observations, info = self.envs.reset(seed=seed, options=(options or {}) | only)
        self._in_play[slots], self._masks[slots] = True, info["action_mask"][slots]
        return _rows(observations, slots), _infos(info, slots)

    def step(self, action: ArrayLike, id: ArrayLike | None = None) -> tuple[NDArray[Any], ...]:
        slots, given = self._slots(id), to_numpy(action)
        if not self._in_play[slots].all():
            raise ResetNeeded(
                f"game {slots[self._in_play[slots].argmin()]} is over or was left out; reset it"
            )
        if given.shape != slots.shape or given.dtype.kind not in "iu":
            raise InputError(f"expected {len(slots)} integer actions, not {given.dtype} {given.shape}")
        actions = self._masks.argmax(axis=1)  # an allowed one, for each game that is left out
        actions[slots] = given
        observations, rewards, terminated, truncated, info = self.envs.step(actions)
        self._masks, self._in_play[:] = info["action_mask"], False
        self._in_play[slots] = ~(terminated | truncated)[slots]
        results = rewards[slots], terminated[slots], truncated[slots]
        return _rows(observations, slots), *results, _infos(info, slots)

    def render(self) -> Any:
        return self.envs.render()

    def close(self) -> None:
        self.envs.close()

    def _slots(self, ids: Any) -> NDArray[np.int64]:
        slots = np.arange(len(self))
        return slots if ids is None else np.atleast_1d(slots[ids])


def _rows(batch: Any, slots: NDArray[np.int64]) -> NDArray[Any]:
    """Some rows of an array; of a dict of arrays, an array with a dict for each row."""
    if not isinstance(batch, dict):
        return np.asarray(batch[slots])
    columns = [values[slots] for values in batch.values()]
    return np.array([dict(zip(batch, row, strict=True)) for row in zip(*columns, strict=True)])


def _infos(info: dict[str, Any], slots: NDArray[np.int64]) -> NDArray[Any]:
    """Tianshou stores every info, and never looks there for the mask, which is large."""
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
    return {keys[0]: observation, keys[1]: mask.copy()}
