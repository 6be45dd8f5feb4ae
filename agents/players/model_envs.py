"""What an SB3 model shows of the env that it was trained in, and whether it can play as it did there."""

import copy
import warnings
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete
from gymnasium.wrappers import FlattenObservation, OrderEnforcing, PassiveEnvChecker, TimeLimit

from solitaire_env import EnvOptions, Rules, SolitaireEnv
from solitaire_env.engine.checks import InputError
from solitaire_env.engine.compiled_rules import action_moves
from solitaire_env.engine.rules import describe_rules
from solitaire_env.envs.observations import OBSERVATIONS
from solitaire_env.envs.options import spaces_for
from solitaire_env.features.menu import MAX_MENU_SIZE

from .vec_wrappers import FrameStacker, FrozenNormaliser, VecWrapper

_TRIAL_STEPS = 50
_ADVICE = (
    "Pass Gymnasium wrappers as wrap= (--wrap module:name). For VecNormalize or VecFrameStack, pass the "
    "model with its env, as in PPO.load(zip, env=VecNormalize.load(statistics, env)); on the command line, "
    "give that as module:name"
)


@dataclass(frozen=True)
class ModelInterface:
    """What a model expects of the env beneath its `VecNormalize` and `VecFrameStack`."""

    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]
    takes_masks: bool
    can_be_held: bool
    """Whether it takes no masks, but has scores from which masked actions can be removed."""

    def check_spaces(self, observations: gym.Space[Any], actions: gym.Space[Any]) -> None:
        """Raise unless these, the spaces of a wrapped env, are the model's."""
        for kind, theirs, ours in (
            ("observations", observations, self.observation_space),
            ("actions", actions, self.action_space),
        ):
            if not _is_same_space(theirs, ours):
                raise InputError(
                    f"the model's {kind} are {_describe(ours)}, but the wrapped env's are "
                    f"{_describe(theirs)}; pass the wrap and the env_options that it was trained with"
                )

    def options(self, rules: Rules) -> dict[str, Any]:
        """The options of the unwrapped env that has the model's spaces."""
        for options in option_choices(self.action_space):
            if (self.observation_space, self.action_space) == spaces_for(rules, EnvOptions(**options)):
                return options
        if self.action_space != Discrete(len(action_moves(rules))):
            raise InputError(
                f"the model's actions, {self.action_space}, are not those of {describe_rules(rules)}, "
                f"and it does not observe a menu with that many rows. {_ADVICE}"
            )
        raise InputError(f"the model's observations are not 'board', 'onehot' or 'menu'. {_ADVICE}")


def option_choices(actions: gym.Space[Any]) -> list[dict[str, Any]]:
    """The env options that a model with these actions may have been trained under."""
    choices: list[dict[str, Any]] = [
        {"observation": observation, "perfect_information": perfect}
        for perfect, observation in product((False, True), ("board", "onehot"))
    ]
    if isinstance(actions, Discrete) and actions.n <= MAX_MENU_SIZE:
        choices.append({"observation": "menu", "menu_size": int(actions.n)})
    return [*choices, {"observation": "menu"}]


def vec_wrappers_of(model: Any, space: gym.Space[Any]) -> tuple[list[VecWrapper], gym.Space[Any]]:
    """The model's `VecNormalize` and `VecFrameStack`, innermost first, and the observations beneath them.

    `space` is the policy's observation space.
    """
    found: list[VecWrapper] = []
    for env in _vec_envs(model):
        from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

        if not isinstance(env, VecFrameStack | VecNormalize):
            continue
        if not _is_same_space(env.observation_space, space):
            raise InputError(
                f"a VecEnv wrapper outside {type(env).__name__} changed the model's observations; "
                "pass a function or an Agent that does the same and calls the model"
            )
        found.insert(0, FrameStacker(env) if isinstance(env, VecFrameStack) else FrozenNormaliser(env))
        space = (env.venv or env).observation_space
    return found, space


def check_trained_unwrapped(model: Any, interface: ModelInterface, observation: str) -> None:
    """Raise if a wrapper that evaluation does not reproduce visibly changed what the model saw or did."""
    last, original = (getattr(model, name, None) for name in ("_last_obs", "_last_original_obs"))
    if last is None and _has_lost_normaliser(model):  # Loading a model with an env clears `_last_obs`.
        raise InputError(f"the model was trained under a wrapper that it no longer has. {_ADVICE}")
    stored = [original] if getattr(model, "_vec_normalize_env", None) else [last, original]
    (width,) = interface.observation_space.shape or ()
    newest_frames = [np.asarray(frames)[..., -width:] for frames in stored if frames is not None]
    if not all(map(OBSERVATIONS[observation].is_genuine, newest_frames)) or _has_changing_wrapper(model):
        raise InputError(f"a wrapper changed the model's observations or actions in training. {_ADVICE}")


def warn_of_lost_normaliser(model: Any) -> None:
    """With `wrap`, the user may normalise the observations, so missing statistics are not an error."""
    if _has_lost_normaliser(model):
        warnings.warn(
            "the model was trained under a VecNormalize that it no longer has. If that normalised the "
            "observations, and wrap does not, load the model with env=VecNormalize.load(statistics, env)",
            stacklevel=2,
        )


def _has_lost_normaliser(model: Any) -> bool:
    """An on-policy model has an original observation only if it was trained under `VecNormalize`."""
    had_one = hasattr(model, "gae_lambda") and getattr(model, "_last_original_obs", None) is not None
    return had_one and getattr(model, "_vec_normalize_env", None) is None


def _vec_envs(model: Any) -> list[Any]:
    """The model's `VecEnv` and all that it wraps, outermost first."""
    envs = []
    env = getattr(model, "env", None) or getattr(model, "_vec_normalize_env", None)
    while hasattr(env, "step_wait"):
        envs.append(env)
        env = vars(env).get("venv")
    return envs


def _has_changing_wrapper(model: Any) -> bool:
    """Whether the model's env has a Gymnasium wrapper that changes observations, actions or masks."""
    if not (envs := _vec_envs(model)):
        return False
    innermost = envs[-1]
    state = vars(innermost)
    if "envs" in state:
        with suppress(Exception):  # Wrappers that cannot be copied and tried are judged by their classes.
            return _changes_play(state["envs"][0])
    if state.get("closed") or state.get("waiting") or "venv" in state:
        return False
    with suppress(OSError, EOFError):  # The processes of a `SubprocVecEnv` may have ended.
        acts, observes, flattens = (
            any(innermost.env_is_wrapped(kind))
            for kind in (gym.ActionWrapper, gym.ObservationWrapper, FlattenObservation)
        )
        return acts or (observes and not flattens)
    return False


class _Spy(gym.Wrapper[Any, Any, Any, Any]):
    """Remembers the actions that reach an env, and its latest observation."""

    def reset(self, **keywords: Any) -> Any:
        observation, info = self.env.reset(**keywords)
        self.actions: list[int] = []
        self.observation = observation.copy()
        return observation, info

    def step(self, action: Any) -> Any:
        observation, *rest = self.env.step(action)
        self.actions.append(int(action))
        self.observation = observation.copy()
        return observation, *rest


def _changes_play(env: Any) -> bool:
    """Play some allowed actions in a copy of `env`, and compare what enters and leaves its wrappers."""
    from stable_baselines3.common.monitor import Monitor

    wrappers: list[Any] = []
    while isinstance(env, gym.Wrapper):
        if type(env) not in (Monitor, OrderEnforcing, PassiveEnvChecker, TimeLimit):
            wrappers.insert(0, env)
        env = env.env
    if not wrappers or not isinstance(env, SolitaireEnv):
        return False
    game = copy.deepcopy(env)
    game.render_mode = None
    spy = _Spy(game)
    trial: Any = spy
    for wrapper in wrappers:
        trial = copy.deepcopy(wrapper, {id(env): game, id(wrapper.env): trial})

    rng = np.random.default_rng(0)
    observation, _ = trial.reset(seed=0)
    for _ in range(_TRIAL_STEPS):
        mask = game.action_masks()
        wrapped_mask = trial.get_wrapper_attr("action_masks")()
        if not (np.array_equal(observation, spy.observation) and np.array_equal(wrapped_mask, mask)):
            return True
        action = rng.choice(np.flatnonzero(mask))
        spy.actions.clear()
        observation, _, terminated, truncated, _ = trial.step(action)
        if terminated or truncated:
            break
        if spy.actions != [action]:
            return True
    return False


def _is_same_space(given: gym.Space[Any], expected: gym.Space[Any]) -> bool:
    """SB3 moves an image's channels to the front, and its `predict` accepts either order."""
    if isinstance(given, Dict) and isinstance(expected, Dict):
        return given.keys() == expected.keys() and all(
            _is_same_space(given[key], expected[key]) for key in given
        )
    if isinstance(given, Box) and len(given.shape) == 3 and given.dtype == np.uint8 and given != expected:
        given = Box(given.low.transpose(2, 0, 1), given.high.transpose(2, 0, 1), dtype=np.uint8)
    return given == expected


def _describe(space: gym.Space[Any]) -> str:
    """A short description. The text of a `Box` can list every bound."""
    if isinstance(space, Dict):
        return "{" + ", ".join(f"{key}: {_describe(part)}" for key, part in space.items()) + "}"
    if isinstance(space, Box):
        return f"Box({space.low.min()}, {space.high.max()}, {space.shape}, {space.dtype})"
    return f"{space!r:.200}"
