"""Detecting that an SB3 model was trained under wrappers that an evaluation would not reproduce."""

import copy
import warnings
from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import FlattenObservation, OrderEnforcing, PassiveEnvChecker, TimeLimit

from solitaire_env import SolitaireEnv
from solitaire_env.core.observations import OBSERVATIONS
from solitaire_env.engine.checks import InputError

from .model_envs import WRAPPER_ADVICE, ModelInterface, vec_envs_of

_TRIAL_STEPS = 50


def check_trained_unwrapped(model: Any, interface: ModelInterface, observation: str) -> None:
    """Raise if there is evidence that a wrapper changed the model's observations or actions in training.

    The evidence is the last observations that SB3 stored in the model, and the model's env if it has one.
    """
    last = getattr(model, "_last_obs", None)
    last_unnormalised = getattr(model, "_last_original_obs", None)
    if last is None and _has_lost_normaliser(model):  # Loading a model with an env clears `_last_obs`.
        raise InputError(f"the model was trained under a wrapper that it no longer has. {WRAPPER_ADVICE}")
    has_normaliser = bool(getattr(model, "_vec_normalize_env", None))
    stored = [last_unnormalised] if has_normaliser else [last, last_unnormalised]
    (width,) = interface.observation_space.shape or ()
    newest_frames = [np.asarray(frames)[..., -width:] for frames in stored if frames is not None]
    frames_are_genuine = all(OBSERVATIONS[observation].is_genuine(frame) for frame in newest_frames)
    if not frames_are_genuine or _has_changing_wrapper(model):
        raise InputError(
            f"a wrapper changed the model's observations or actions in training. {WRAPPER_ADVICE}"
        )


def warn_of_lost_normaliser(model: Any) -> None:
    """Warn if the statistics of the model's `VecNormalize` are missing.

    This is for evaluations with `wrap`. It is not an error, because `wrap` may normalise the observations.
    """
    if _has_lost_normaliser(model):
        warnings.warn(
            "the model was trained under a VecNormalize that it no longer has. If that normalised the "
            "observations, and wrap does not, load the model with env=VecNormalize.load(statistics, env)",
            stacklevel=2,
        )


def _has_lost_normaliser(model: Any) -> bool:
    """Whether an on-policy model was trained under a `VecNormalize` that it no longer has.

    SB3 stores `_last_original_obs` in an on-policy model only if it was trained under `VecNormalize`.
    """
    is_on_policy = hasattr(model, "gae_lambda")
    had_normaliser = is_on_policy and getattr(model, "_last_original_obs", None) is not None
    return had_normaliser and getattr(model, "_vec_normalize_env", None) is None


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
        flattens = any(innermost.env_is_wrapped(FlattenObservation))
        return changes_actions or (changes_observations and not flattens)
    return False


class _Recorder(gym.Wrapper[Any, Any, Any, Any]):
    """Records the actions that reach an env, and its latest observation."""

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
    recorder = _Recorder(unwrapped)
    wrapped: Any = recorder
    for wrapper in wrappers:
        # The memo makes the copy refer to the copies beneath it, in place of the original envs.
        wrapped = copy.deepcopy(wrapper, memo={id(env): unwrapped, id(wrapper.env): wrapped})
    return _differs_in_trial(wrapped, recorder, unwrapped)


def _differs_in_trial(wrapped: Any, recorder: _Recorder, unwrapped: SolitaireEnv) -> bool:
    """Play random allowed actions, and compare the outside of the wrappers with the env inside them."""
    rng = np.random.default_rng(0)
    observation, _ = wrapped.reset(seed=0)
    for _ in range(_TRIAL_STEPS):
        mask = unwrapped.action_masks()
        wrapped_mask = wrapped.get_wrapper_attr("action_masks")()
        if not np.array_equal(observation, recorder.observation) or not np.array_equal(wrapped_mask, mask):
            return True
        action = rng.choice(np.flatnonzero(mask))
        recorder.actions.clear()
        observation, _, terminated, truncated, _ = wrapped.step(action)
        if terminated or truncated:
            break
        if recorder.actions != [action]:
            return True
    return False
