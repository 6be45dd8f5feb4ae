"""Choosing the name, the env options and the wrappers that an agent is evaluated with."""

import dataclasses
import json
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Discrete
from gymnasium.wrappers import NormalizeObservation

from solitaire_env import TRAINING_DEALS, Rules
from solitaire_env.core.options import resolve_options
from solitaire_env.engine.checks import InputError, check_integer
from solitaire_env.spaces import spaces_for

from ..players.agent import AgentError
from ..players.lookup import AgentSpec
from ..players.model_envs import ModelInterface, option_choices
from ..storage.config import plain_value
from ..storage.lines import MAX_STEP_LIMIT
from ..storage.results import HELD_TO_MASK, TEXT_OPTIONS, USER_DETAILS, WRAPPERS, EnvConfig
from .blind_env import RefusedActionError
from .wrapped_games import Env, WrappedGame, Wrapping

MAX_NAME = 200
MAX_DETAILS = 100_000  # characters of JSON


class Conditions(NamedTuple):
    """An agent, and the env that it plays in."""

    spec: AgentSpec
    env: EnvConfig
    wrapping: Wrapping | None = None


def labelled(spec: AgentSpec, name: str | None, details: Mapping[str, Any] | None) -> AgentSpec:
    """Return the spec with the user's name and details, which have a key of their own among the spec's."""
    if name is not None:
        if not isinstance(name, str) or not name.strip() or len(name) > MAX_NAME:
            raise InputError(f"name must be text of 1 to {MAX_NAME} characters, not {name!r:.{MAX_NAME}}")
        spec = dataclasses.replace(spec, name=str(name))
    if not isinstance(details, Mapping | None):
        raise InputError(f"details must be a dict, not a {type(details).__name__}")
    if not details:
        return spec
    try:
        text = json.dumps(plain_value(details), allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"details must be storable as JSON: {error}") from None
    if len(text) > MAX_DETAILS:
        raise InputError(f"details are longer than the limit of {MAX_DETAILS:,} characters of JSON")
    # They are read back from JSON, so that they equal the stored details when a file is resumed.
    return dataclasses.replace(spec, details=spec.details | {USER_DETAILS: json.loads(text)})


def conditions_for(
    spec: AgentSpec,
    rules: Rules,
    env_options: Mapping[str, Any],
    max_episode_steps: int,
    wrap: Callable[[Env], Env] | None,
) -> Conditions:
    """Combine the agent's required options with the user's, and check that the wrappers suit the agent."""
    for key, needed in spec.needs.items():
        if env_options.get(key, needed) != needed:
            raise InputError(f"{spec.name} needs {key}={needed!r}, not {env_options[key]!r}")
    limit = check_integer("max_episode_steps", max_episode_steps, 1, MAX_STEP_LIMIT)
    _, options = resolve_options(rules, {**env_options, **spec.needs})
    env = EnvConfig(rules, options, limit)
    if wrap is None:
        return Conditions(spec, env)

    wrapping = Wrapping(wrap)
    details = dict(spec.details)
    if spec.model:
        env = _env_for_model(spec.model, env, env_options, wrapping)
    with closing(_trial_game(env, wrapping)) as trial:
        details[WRAPPERS] = [type(wrapper).__name__ for wrapper in trial.wrappers()]
        if text := trial.text_interface():
            details |= {name: getattr(text, name) for name in TEXT_OPTIONS}
        spaces = (trial.env.observation_space, trial.env.action_space)
        needs_own_spaces = not spec.is_user_code and "observation" in spec.needs
        if needs_own_spaces and spaces != spaces_for(rules, env.options):
            raise InputError(f"{spec.name} needs the env's own observations and actions, which wrap changes")
        if spec.model and spec.model.is_checked and any(map(_lacks_statistics, trial.wrappers())):
            raise InputError(
                "wrap makes a NormalizeObservation without statistics, so the model would not play as it was "
                "trained; set its obs_rms in wrap, or pass `check_model=False`"
            )
        if spec.model and spec.model.takes_masks:
            if any(hasattr(wrapper, "action_masks") for wrapper in trial.wrappers()):
                wrapping = Wrapping(wrap, "method")  # MaskablePPO calls this method in training.
        elif spec.model and spec.model.has_maskable_scores and _refuses_masked_actions(trial):
            details[HELD_TO_MASK] = True
        elif spec.model:
            wrapping = Wrapping(wrap, "none")
    return Conditions(dataclasses.replace(spec, details=details), env, wrapping)


def _trial_game(env: EnvConfig, wrapping: Wrapping) -> WrappedGame:
    """Build a wrapped game on a training deal, in order to inspect the wrappers and their spaces."""
    return WrappedGame(env, wrapping, TRAINING_DEALS[0], seed=0)


def _lacks_statistics(wrapper: Env) -> bool:
    return isinstance(wrapper, NormalizeObservation) and wrapper.obs_rms.count < 1


def _env_for_model(
    model: ModelInterface, env: EnvConfig, given: Mapping[str, Any], wrapping: Wrapping
) -> EnvConfig:
    """Return the first env that has the `given` options and, once it is wrapped, the model's spaces."""
    failures: list[InputError] = []
    for choice in [{}, *option_choices(model.action_space)]:
        try:
            _, options = resolve_options(env.rules, {**choice, **given})
            candidate = dataclasses.replace(env, options=options)
            with closing(_trial_game(candidate, wrapping)) as trial:
                model.check_spaces(trial.env.observation_space, trial.env.action_space)
        except InputError as error:  # A wrapper may fail on an observation that it was not written for.
            failures.append(error)
        else:
            return candidate
    raise failures[0]


def _refuses_masked_actions(trial: WrappedGame) -> bool:
    """Whether a masked action passes through the wrappers and is rejected by the game.

    If the wrappers handle masked actions themselves, the model's actions need not be restricted.
    """
    trial.reset()
    space = trial.env.action_space
    mask = np.asarray(trial.mask())
    if trial.is_over or not isinstance(space, Discrete) or mask.shape != (space.n,) or mask.all():
        return False
    try:
        trial.step(mask.argmin())
    except AgentError as error:
        if isinstance(error.__cause__, RefusedActionError):
            return True
        raise
    return False
