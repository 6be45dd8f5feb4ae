"""Inferring the env that an SB3 model needs: its spaces, its options and its `VecEnv` wrappers."""

import copy
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete
from numpy.typing import NDArray

from solitaire_env import EnvOptions, Rules
from solitaire_env.core.observations import OBSERVATIONS
from solitaire_env.core.options import resolve_options
from solitaire_env.engine.checks import InputError
from solitaire_env.engine.rules import describe_rules
from solitaire_env.features.menu import MAX_MENU_SIZE

from .agent import Games, stack, unstack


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


Space = gym.Space[Any]

WRAPPER_ADVICE = (
    "Pass Gymnasium wrappers as `wrap`. For VecNormalize or VecFrameStack, pass the model with its env, "
    "as in PPO.load(zip, env=VecNormalize.load(statistics, env)), or the module:name of such a model"
)


@dataclass(frozen=True)
class ModelInterface:
    """The spaces that a model needs inside its `VecNormalize` and `VecFrameStack`, and its use of masks."""

    observation_space: Space
    action_space: Space
    takes_masks: bool
    has_maskable_scores: bool
    """Whether the model takes no masks, but has action scores to which a mask can be applied."""
    is_checked: bool
    """Whether to refuse the model if it would not play as it was trained."""

    def find_options(
        self, rules: Rules, given: Mapping[str, Any], spaces_of: Callable[[EnvOptions], tuple[Space, Space]]
    ) -> dict[str, Any]:
        """Return the first env options that include `given`, and for which the env has the model's spaces."""
        failures = []
        for choice in option_choices(self.action_space):
            options = {**choice, **given}
            try:
                observations, actions = spaces_of(resolve_options(rules, options)[1])
                if _is_same_space(observations, self.observation_space) and actions == self.action_space:
                    return options
                raise InputError(
                    f"the model observes {_describe(self.observation_space)} and plays {self.action_space}, "
                    f"but the env of {describe_rules(rules)} has {_describe(observations)} and {actions}, "
                    f"and none of its other observations fits. {WRAPPER_ADVICE}"
                )
            except InputError as error:  # A wrapper may fail on an observation that it was not written for.
                failures.append(error)
        raise failures[0]


def option_choices(actions: Space) -> list[dict[str, Any]]:
    """The env options that a model with these actions may have been trained under."""
    without_menu = [name for name, observation in OBSERVATIONS.items() if not observation.menu_size]
    menus = [{"observation": name} for name in OBSERVATIONS if name not in without_menu]
    choices: list[dict[str, Any]] = [
        {"observation": name, "perfect_information": perfect}
        for perfect, name in product((False, True), without_menu)
    ]
    if isinstance(actions, Discrete) and actions.n <= MAX_MENU_SIZE:
        choices += [menu | {"menu_size": int(actions.n)} for menu in menus]
    return [*choices, *menus]


def vec_wrappers_of(model: Any, space: Space) -> tuple[list[VecWrapper], Space]:
    """Copy the `VecNormalize` and `VecFrameStack` of a model whose policy observes `space`.

    Return them, innermost first, and the observation space of the env inside them.
    """
    wrappers: list[VecWrapper] = []
    for env in vec_envs_of(model):
        # The import is inside the loop because a model without a `VecEnv` does not need SB3.
        from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

        if not isinstance(env, VecFrameStack | VecNormalize):
            continue
        if not _is_same_space(env.observation_space, space):
            raise InputError(
                f"a VecEnv wrapper outside {type(env).__name__} changed the model's observations; "
                "pass a function or an Agent that does the same and calls the model"
            )
        wrapper = FrameStacker(env) if isinstance(env, VecFrameStack) else FrozenNormaliser(env)
        wrappers.insert(0, wrapper)
        space = (env.venv or env).observation_space
    return wrappers, space


def is_algorithm(model: Any) -> bool:
    """Whether `model` is an instance of an SB3 algorithm. This does not import SB3, which is optional."""
    if "stable_baselines3" not in sys.modules:
        return False
    from stable_baselines3.common.base_class import BaseAlgorithm

    return isinstance(model, BaseAlgorithm)


def normaliser_of(model: Any) -> Any:
    """The model's `VecNormalize`, or None."""
    return model.get_vec_normalize_env() if is_algorithm(model) else None


def vec_envs_of(model: Any) -> list[Any]:
    """The model's `VecEnv` and every `VecEnv` inside it, outermost first."""
    envs = []
    env = getattr(model, "env", None) or normaliser_of(model)
    while hasattr(env, "step_wait"):
        envs.append(env)
        env = vars(env).get("venv")
    return envs


def _is_same_space(given: Space, expected: Space) -> bool:
    """Whether two spaces are equal, apart from the position of an image's channel axis.

    SB3 moves that axis to the front, and its `predict` accepts either order.
    """
    if isinstance(given, Dict) and isinstance(expected, Dict):
        return given.keys() == expected.keys() and all(
            _is_same_space(given[key], expected[key]) for key in given
        )
    if isinstance(given, Box) and len(given.shape) == 3 and given.dtype == np.uint8 and given != expected:
        given = Box(given.low.transpose(2, 0, 1), given.high.transpose(2, 0, 1), dtype=np.uint8)
    return given == expected


def _describe(space: Space) -> str:
    """A short description of a space. The `repr` of a `Box` can be long, because it can list every bound."""
    if isinstance(space, Dict):
        return "{" + ", ".join(f"{key}: {_describe(part)}" for key, part in space.items()) + "}"
    if isinstance(space, Box):
        return f"Box({space.low.min()}, {space.high.max()}, {space.shape}, {space.dtype})"
    return f"{space!r:.200}"
