"""Inferring the env that an SB3 model needs: its spaces, its options and its `VecEnv` wrappers."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete

from solitaire_env import EnvOptions, Rules
from solitaire_env.engine.checks import InputError
from solitaire_env.engine.compiled_rules import action_moves
from solitaire_env.engine.rules import describe_rules
from solitaire_env.features.menu import MAX_MENU_SIZE
from solitaire_env.spaces import spaces_for

from .vec_wrappers import FrameStacker, FrozenNormaliser, VecWrapper

WRAPPER_ADVICE = (
    "Pass Gymnasium wrappers as `wrap`. For VecNormalize or VecFrameStack, pass the model with its env, "
    "as in PPO.load(zip, env=VecNormalize.load(statistics, env)), or the module:name of such a model"
)


@dataclass(frozen=True)
class ModelInterface:
    """The spaces that a model needs inside its `VecNormalize` and `VecFrameStack`, and its use of masks."""

    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]
    takes_masks: bool
    has_maskable_scores: bool
    """Whether the model takes no masks, but has action scores to which a mask can be applied."""
    is_checked: bool
    """Whether to refuse the model if it would not play as it was trained."""

    def check_spaces(self, observations: gym.Space[Any], actions: gym.Space[Any]) -> None:
        """Raise unless the given spaces of a wrapped env are the same as the model's."""
        for kind, env_space, model_space in (
            ("observations", observations, self.observation_space),
            ("actions", actions, self.action_space),
        ):
            if not _is_same_space(env_space, model_space):
                raise InputError(
                    f"the model's {kind} are {_describe(model_space)}, but the wrapped env's are "
                    f"{_describe(env_space)}; pass the wrap and the env_options that it was trained with"
                )

    def options(self, rules: Rules) -> dict[str, Any]:
        """The options of the unwrapped env that has the model's spaces."""
        for options in option_choices(self.action_space):
            if (self.observation_space, self.action_space) == spaces_for(rules, EnvOptions(**options)):
                return options
        if self.action_space != Discrete(len(action_moves(rules))):
            raise InputError(
                f"the model's actions, {self.action_space}, are not those of {describe_rules(rules)}, "
                f"and it does not observe a menu with that many rows. {WRAPPER_ADVICE}"
            )
        raise InputError(f"the model's observations are none of the env's own. {WRAPPER_ADVICE}")


def option_choices(actions: gym.Space[Any]) -> list[dict[str, Any]]:
    """The env options that a model with these actions may have been trained under."""
    choices: list[dict[str, Any]] = [
        {"observation": observation, "perfect_information": perfect}
        for perfect, observation in product((False, True), ("board", "onehot"))
    ]
    menus = [{"observation": name} for name in ("menu", "features")]
    if isinstance(actions, Discrete) and actions.n <= MAX_MENU_SIZE:
        choices += [menu | {"menu_size": int(actions.n)} for menu in menus]
    return [*choices, *menus]


def vec_wrappers_of(model: Any, space: gym.Space[Any]) -> tuple[list[VecWrapper], gym.Space[Any]]:
    """Copy the model's `VecNormalize` and `VecFrameStack` wrappers.

    Args:
        model: An SB3 model or policy.
        space: The policy's observation space.

    Returns:
        The wrappers, innermost first, and the observation space of the env inside them.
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


def vec_envs_of(model: Any) -> list[Any]:
    """The model's `VecEnv` and every `VecEnv` inside it, outermost first."""
    envs = []
    env = getattr(model, "env", None) or getattr(model, "_vec_normalize_env", None)
    while hasattr(env, "step_wait"):
        envs.append(env)
        env = vars(env).get("venv")
    return envs


def _is_same_space(given: gym.Space[Any], expected: gym.Space[Any]) -> bool:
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


def _describe(space: gym.Space[Any]) -> str:
    """A short description of a space. The `repr` of a `Box` can be long, because it can list every bound."""
    if isinstance(space, Dict):
        return "{" + ", ".join(f"{key}: {_describe(part)}" for key, part in space.items()) + "}"
    if isinstance(space, Box):
        return f"Box({space.low.min()}, {space.high.max()}, {space.shape}, {space.dtype})"
    return f"{space!r:.200}"
