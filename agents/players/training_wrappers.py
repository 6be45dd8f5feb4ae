"""Detecting that an SB3 model was trained under wrappers that an evaluation would not reproduce."""

import copy
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from solitaire_env import EnvOptions, Rules, SolitaireEnv
from solitaire_env.core.observations import OBSERVATIONS
from solitaire_env.engine.checks import InputError
from solitaire_env.spaces import spaces_for

from ..storage.zips import SavedModel
from .model_envs import (
    WRAPPER_ADVICE,
    ModelInterface,
    is_algorithm,
    normaliser_of,
    option_choices,
    running_statistics,
    vec_envs_of,
)

_TRIAL_STEPS = 50


class _LastObservations(NamedTuple):
    """The last observations of training, which SB3 stores in a model."""

    seen: Any
    """As the policy saw them. Loading a model with an env sets this to None."""
    given: Any
    """As the env gave them. An on-policy model has these only under `VecNormalize`, and otherwise None."""


def _last_observations(model: Any) -> _LastObservations:
    """Read them from SB3's private attributes. A bare policy, or another library's model, has none."""
    if not (is_algorithm(model) or isinstance(model, SavedModel)):
        return _LastObservations(None, None)
    try:
        return _LastObservations(model._last_obs, model._last_original_obs)
    except AttributeError as error:
        raise InputError(
            f"the model has no {error.name}, perhaps because another version of SB3 made it, so its wrappers "
            "cannot be checked. To play it as it is, pass `check_model=False`"
        ) from None


def check_trained_unwrapped(model: Any, interface: ModelInterface, observation: str) -> None:
    """Raise if there is evidence that a wrapper changed the model's observations or actions in training.

    The evidence is the last observations that SB3 stored in the model, and the model's env if it has one.
    """
    seen, given = _last_observations(model)
    stored = [seen, given] if normaliser_of(model) is None else [given]
    (width,) = interface.observation_space.shape or ()
    frames_are_genuine = all(_is_genuine(observation, width, rows) for rows in stored if rows is not None)
    if not frames_are_genuine or _has_changing_wrapper(model):
        raise InputError(
            f"a wrapper changed the model's observations or actions in training. {WRAPPER_ADVICE}. "
            "To play it without that wrapper, pass `check_model=False`"
        )


def check_normaliser(model: Any, rules: Rules) -> None:
    """Raise unless the model has the `VecNormalize` statistics that it was trained with, or needs none."""
    normaliser = normaliser_of(model)
    fault = _missing_statistics(model, rules) if normaliser is None else _wrong_statistics(model, normaliser)
    if fault:
        raise InputError(
            f"{fault}. Load it with the statistics of its training, as in PPO.load(zip, "
            "env=VecNormalize.load(statistics, env)). If its observations were not normalised, load it "
            "without an env. To play it as it is, pass `check_model=False`"
        )


def check_wrapper_statistics(wrappers: Iterable[gym.Env[Any, Any]]) -> None:
    if any(
        isinstance(wrapper, gym.wrappers.NormalizeObservation) and wrapper.obs_rms.count < 1
        for wrapper in wrappers
    ):
        raise InputError(
            "wrap makes a NormalizeObservation without statistics, so the model would not play as it was "
            "trained; set its obs_rms in wrap, or pass `check_model=False`"
        )


def _missing_statistics(model: Any, rules: Rules) -> str | None:
    seen, given = _last_observations(model)
    if given is None:
        return None
    choices = [EnvOptions(**options) for options in option_choices(model.action_space)]
    frames = [(options.observation, spaces_for(rules, options)[0].shape[0]) for options in choices]
    was_normalised = None if seen is None else _was_normalised(model.observation_space, seen, given, frames)
    if was_normalised:
        return "the model was trained under a VecNormalize that it no longer has"
    if was_normalised is None and (seen is None or _is_on_policy(model)):
        return "the model may have been trained under a VecNormalize that it no longer has"
    return None


def _was_normalised(space: Any, seen: Any, given: Any, frames: list[tuple[str, int]]) -> bool | None:
    """Whether `seen` lacks a property that the env's `given` observations have, or None if none is known."""
    if isinstance(space, gym.spaces.Dict):
        verdicts = [_was_normalised(part, seen[key], given[key], frames) for key, part in space.items()]
        if any(verdicts):
            return True
        if None in verdicts:
            return None
        return False
    if not isinstance(space, gym.spaces.Box):
        return False  # `VecNormalize` changes only a `Box`.
    for observation, width in frames:
        if given.shape[-1] % width == 0 and _is_genuine(observation, width, given):
            return not _is_genuine(observation, width, seen)
    if space.low.min() < 0:  # Normalised observations may lie inside such a space.
        return None
    return not all(map(space.contains, seen))


def _is_genuine(observation: str, width: int, rows: Any) -> bool:
    """Whether the env could have returned the newest frame of each row."""
    return OBSERVATIONS[observation].is_genuine(np.asarray(rows)[..., -width:])


def _wrong_statistics(model: Any, normaliser: Any) -> str | None:
    if not normaliser.norm_obs or not model.num_timesteps:
        return None
    seen, given = _last_observations(model)
    if _is_on_policy(model) and given is None:
        return "the model has a VecNormalize, but was trained without one"
    count = int(min(part.count for part in running_statistics(normaliser.obs_rms)))
    was_frozen_in_training = count > 0 and seen is not None and not normaliser.training
    if count < model.num_timesteps and not was_frozen_in_training:
        return (
            f"the model was trained for {model.num_timesteps:,} steps, but its VecNormalize has the "
            f"statistics of only {count:,} observations"
        )
    return None


def _is_on_policy(model: Any) -> bool:
    return hasattr(model, "gae_lambda")


def _has_changing_wrapper(model: Any) -> bool:
    """Whether the model's env has a Gymnasium wrapper that changes observations, actions or masks."""
    vec_envs = vec_envs_of(model)
    if not vec_envs:
        return False
    innermost = vec_envs[-1]
    attributes = vars(innermost)
    if "envs" in attributes:  # The envs are in this process, as in a `DummyVecEnv`.
        with suppress(Exception):  # If the wrappers cannot be copied and run, their classes decide below.
            return _changes_play(attributes["envs"][0])
    if attributes.get("closed") or attributes.get("waiting") or "venv" in attributes:
        return False  # The `VecEnv` cannot answer `env_is_wrapped`.
    with suppress(OSError, EOFError):  # The processes of a `SubprocVecEnv` may have ended.
        changes_actions = any(innermost.env_is_wrapped(gym.ActionWrapper))
        changes_observations = any(innermost.env_is_wrapped(gym.ObservationWrapper))
        flattens = any(innermost.env_is_wrapped(gym.wrappers.FlattenObservation))
        return changes_actions or (changes_observations and not flattens)
    return False


def _changes_play(env: Any) -> bool:
    """Whether the wrappers of `env` change observations, actions or masks in a short trial on a copy."""
    from stable_baselines3.common.monitor import Monitor

    wrappers: list[Any] = []  # The innermost wrapper is first.
    while isinstance(env, gym.Wrapper):
        if type(env) not in (Monitor, OrderEnforcing, PassiveEnvChecker, TimeLimit):
            wrappers.insert(0, env)
        env = env.env
    if not wrappers or not isinstance(env, SolitaireEnv):
        return False
    unwrapped = copy.deepcopy(env)
    unwrapped.render_mode = None
    wrapped: Any = unwrapped
    for wrapper in wrappers:
        # The memo makes the copy refer to the copies beneath it, in place of the original envs.
        wrapped = copy.deepcopy(wrapper, memo={id(env): unwrapped, id(wrapper.env): wrapped})
    wrapped.reset(seed=0)
    return _differs_in_trial(wrapped, copy.deepcopy(unwrapped))


def _differs_in_trial(wrapped: Any, plain: SolitaireEnv) -> bool:
    """Play the same random actions in two envs that are in one position, and compare what they return."""
    rng = np.random.default_rng(0)
    for _ in range(_TRIAL_STEPS):
        if not np.array_equal(wrapped.get_wrapper_attr("action_masks")(), plain.action_masks()):
            return True
        action = rng.choice(np.flatnonzero(plain.action_masks()))
        observation, _, terminated, truncated, _ = wrapped.step(action)
        if terminated or truncated:
            break
        if not np.array_equal(observation, plain.step(action)[0]):
            return True
    return False
