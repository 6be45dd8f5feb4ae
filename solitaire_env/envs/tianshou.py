"""The adapter from a vector env to Tianshou's interface."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode
from numpy.typing import ArrayLike, NDArray

from ..engine.checks import InputError, to_numpy


class TianshouVectorEnv:
    """An adapter from a vector env to Tianshou's `Collector`, which steps and resets games by their ids.

    The wrapped env always steps all of its games, so a game that a step omits must be reset before its next
    step. A `Collector` omits only games that it no longer needs. The wrapped env is the attribute `envs`.
    The adapter's spaces are those of one game.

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
        options = dict(options or {})
        if not chosen.all():
            options["reset_mask"] = chosen
        observations, info = self.envs.reset(seed=seed, options=options)
        self._in_play[slots] = True
        self._masks[slots] = info["action_mask"][slots]
        return _rows(observations, slots), _infos(info, slots)

    def step(self, action: ArrayLike, id: ArrayLike | None = None) -> tuple[NDArray[Any], ...]:
        """Step the games in `id`, or all. Return their observations, rewards, two end flags and infos.

        It raises `ResetNeeded` if one of them is over, or the previous step omitted it.
        """
        slots = self._slots(id)
        given = to_numpy(action)
        need_reset = slots[~self._in_play[slots]]
        if len(need_reset) > 0:
            raise ResetNeeded(f"game {need_reset[0]} is over or was left out; reset it")
        if given.shape != slots.shape or given.dtype.kind not in "iu":
            raise InputError(f"expected {len(slots)} integer actions, not {given.dtype} {given.shape}")
        actions = self._masks.argmax(axis=1)  # Each omitted game plays an allowed action.
        actions[slots] = given
        observations, rewards, terminated, truncated, info = self.envs.step(actions)
        self._masks = info["action_mask"]
        self._in_play[:] = False
        self._in_play[slots] = ~(terminated | truncated)[slots]
        infos = _infos(info, slots)
        return _rows(observations, slots), rewards[slots], terminated[slots], truncated[slots], infos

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
    kept = {}
    for key, values in info.items():
        if isinstance(values, np.ndarray) and key != "action_mask" and not key.startswith("_"):
            kept[key] = values
    return _rows(kept, slots)
