"""Copies of SB3's `VecNormalize` and `VecFrameStack` that transform observations without needing an env."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .agent import Games
from .batches import stack, unstack


class FrozenNormaliser:
    """A `VecNormalize` with a copy of its current statistics."""

    name = "VecNormalize"

    def __init__(self, wrapper: Any) -> None:
        # A `VecNormalize` that has no env cannot be pickled, so this keeps its class and its state.
        self._class: Any = type(wrapper)
        kept = vars(wrapper).keys() - {"venv", "class_attributes"}
        self._state = copy.deepcopy({key: vars(wrapper)[key] for key in kept})

    def start(self, game: int) -> None:
        """Normalisation keeps no state for a game."""

    def __call__(self, observations: Any, games: Games) -> Any:
        wrapper = self._class.__new__(self._class)
        wrapper.__setstate__(self._state)
        return wrapper.normalize_obs(observations)

    def statistics(self) -> list[NDArray[Any]]:
        parts = running_statistics(self._state["obs_rms"]) if self._state["norm_obs"] else []
        return [array for part in parts for array in (part.mean, part.var)]


class FrameStacker:
    """A `VecFrameStack` with frames for each game. As in SB3, a game begins with frames of zeros."""

    name = "VecFrameStack"

    def __init__(self, wrapper: Any) -> None:
        stacked = wrapper.stacked_obs
        parts = getattr(stacked, "sub_stacked_observations", {None: stacked})
        # These have an entry for each key of a dict observation, or one entry for the key None.
        self._axes = {key: part.repeat_axis for key, part in parts.items()}
        self._zeros = {key: np.zeros_like(part.stacked_obs[0]) for key, part in parts.items()}
        self._frames: dict[int, dict[Any, NDArray[Any]]] = {}

    def start(self, game: int) -> None:
        self._frames.pop(game, None)

    def __call__(self, observations: Any, games: Games) -> Any:
        is_dict = None not in self._axes
        batch = observations if is_dict else {None: observations}
        for game, observation in zip(games, unstack(batch), strict=True):
            frames = self._frames.setdefault(game, dict(self._zeros))
            for key, axis in self._axes.items():
                newest = observation[key]
                without_oldest = np.delete(frames[key], slice(newest.shape[axis]), axis)
                frames[key] = np.concatenate([without_oldest, newest.astype(without_oldest.dtype)], axis)
        stacked = stack([self._frames[game] for game in games])
        return stacked if is_dict else stacked[None]

    def statistics(self) -> list[NDArray[Any]]:
        return []


VecWrapper = FrozenNormaliser | FrameStacker


def running_statistics(obs_rms: Any) -> list[Any]:
    """A `VecNormalize` has statistics for each key of a dict observation, or one set for an array."""
    return list(obs_rms.values()) if isinstance(obs_rms, Mapping) else [obs_rms]
