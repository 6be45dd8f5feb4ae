"""The conditions of an evaluation: the agent with its name, the env options, and the wrappers."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Discrete

from solitaire_env import TRAINING_DEALS, EnvOptions, Rules
from solitaire_env.core.options import MAX_EPISODE_STEPS, resolve_options
from solitaire_env.engine.checks import InputError, check_integer
from solitaire_env.spaces import spaces_for

from ..players.agent import AgentError, reporting_agent_errors
from ..players.lookup import AgentSpec, find_agent
from ..players.model_envs import ModelInterface, Space
from ..players.sources import find_callable
from ..players.training_wrappers import check_wrapper_statistics
from ..storage.config import plain_value
from ..storage.lines import MAX_STEP_LIMIT
from ..storage.results import HELD_TO_MASK, TEXT_OPTIONS, USER_DETAILS, WRAPPERS, EnvConfig
from .blind_env import RefusedActionError
from .games import DealOrPosition, Finished, finish_games
from .wrapped_games import MaskSource, WrappedGame, Wrapping, finish_wrapped_games

MAX_NAME = 200
MAX_DETAILS = 100_000  # characters of JSON
MAX_BATCH_SIZE = 100_000


class Conditions(NamedTuple):
    """An agent, and the env that it plays in."""

    spec: AgentSpec
    env: EnvConfig
    wrapping: Wrapping | None = None


def finish_deals(conditions: Conditions, seed: int, deals: Sequence[DealOrPosition]) -> Finished:
    """Build the agent, and play one batch with it."""
    spec, env, wrapping = conditions
    with reporting_agent_errors(spec.is_user_code):
        agent = spec.build(env.rules, env.options)
    if wrapping:
        return finish_wrapped_games(env, wrapping, agent, deals, seed)
    return finish_games(env, agent, deals, seed, is_user_code=spec.is_user_code)


def prepare_agent(
    rules: str | Rules,
    agent: Any,
    *,
    name: str | None = None,
    details: Mapping[str, Any] | None = None,
    wrap: Callable[[Any], Any] | str | None = None,
    env_options: Mapping[str, Any] | None = None,
    max_episode_steps: int = MAX_EPISODE_STEPS,
    batch_size: int | None = None,
    **lookup: Any,
) -> Conditions:
    """Check the arguments of `evaluate_agent` that describe the agent. `lookup` goes to `find_agent`."""
    rules, _ = resolve_options(rules, env_options or {})
    spec = find_agent(agent, rules, wrapped=wrap is not None, **lookup)
    if lookup.get("nodes") is not None and "nodes" not in spec.details:
        raise InputError(f"nodes is a budget for search agents, and {spec.name} does not search")
    if name is not None:
        if not isinstance(name, str) or not name.strip() or len(name) > MAX_NAME:
            raise InputError(f"name must be text of 1 to {MAX_NAME} characters, not {name!r:.{MAX_NAME}}")
        spec = replace(spec, name=str(name))
    stored = {} if details is None else _as_stored(details)
    if stored:
        spec = replace(spec, details=spec.details | {USER_DETAILS: stored})
    if batch_size is not None:
        spec = replace(spec, batch_size=check_integer("batch_size", batch_size, 1, MAX_BATCH_SIZE))
    return conditions_for(spec, rules, env_options or {}, max_episode_steps, wrap)


def _as_stored(details: Mapping[str, Any]) -> Any:
    """Read the user's details back from JSON, so that they equal those of a file that is resumed."""
    if not isinstance(details, Mapping):
        raise InputError(f"details must be a dict, not a {type(details).__name__}")
    try:
        text = json.dumps(plain_value(details), allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"details must be storable as JSON: {error}") from None
    if len(text) > MAX_DETAILS:
        raise InputError(f"details are longer than the limit of {MAX_DETAILS:,} characters of JSON")
    return json.loads(text)


def conditions_for(
    spec: AgentSpec, rules: Rules, env_options: Mapping[str, Any], max_episode_steps: int, wrap: Any
) -> Conditions:
    """Combine the agent's required options with the user's, and check that the wrappers suit the agent."""
    for key, needed in spec.needs.items():
        if env_options.get(key, needed) != needed:
            raise InputError(f"{spec.name} needs {key}={needed!r}, not {env_options[key]!r}")
    limit = check_integer("max_episode_steps", max_episode_steps, 1, MAX_STEP_LIMIT)
    if wrap is not None:
        wrapping = Wrapping(find_callable(wrap, "wrapper"))
        return _wrapped_conditions(spec, rules, env_options, limit, wrapping)
    _, options = resolve_options(rules, {**env_options, **spec.needs})
    return Conditions(spec, EnvConfig(rules, options, limit))


def _wrapped_conditions(
    spec: AgentSpec, rules: Rules, env_options: Mapping[str, Any], limit: int, wrapping: Wrapping
) -> Conditions:
    def trial_game(options: EnvOptions) -> closing[WrappedGame]:
        """A wrapped game on a training deal, in which to inspect the wrappers and their spaces."""
        return closing(WrappedGame(EnvConfig(rules, options, limit), wrapping, TRAINING_DEALS[0], seed=0))

    def wrapped_spaces(options: EnvOptions) -> tuple[Space, Space]:
        with trial_game(options) as trial:
            return trial.env.observation_space, trial.env.action_space

    if spec.model:
        env_options = spec.model.find_options(rules, env_options, wrapped_spaces)
    _, options = resolve_options(rules, {**env_options, **spec.needs})
    if _needs_plain_spaces(spec) and wrapped_spaces(options) != spaces_for(rules, options):
        raise InputError(f"{spec.name} needs the env's own observations and actions, which wrap changes")
    with trial_game(options) as trial:
        details = spec.details | {WRAPPERS: [type(wrapper).__name__ for wrapper in trial.wrappers]}
        if trial.text:
            details |= {name: getattr(trial.text, name) for name in TEXT_OPTIONS}
        masks: MaskSource = "info"
        if spec.model:
            if spec.model.is_checked:
                check_wrapper_statistics(trial.wrappers)
            masks = _mask_source(spec.model, trial)
            if masks != "none" and not spec.model.takes_masks:
                details[HELD_TO_MASK] = True
    env = EnvConfig(rules, options, limit)
    return Conditions(replace(spec, details=details), env, wrapping._replace(masks=masks))


def _needs_plain_spaces(spec: AgentSpec) -> bool:
    """Whether the agent reads one of the env's own observations, as built-in agents and training runs do."""
    has_trained_weights = "weights" in spec.details and spec.model is None
    return "observation" in spec.needs and (has_trained_weights or not spec.is_user_code)


def _mask_source(model: ModelInterface, trial: WrappedGame) -> MaskSource:
    """Where an SB3 model gets its masks. MaskablePPO calls a wrapper's method in training, if one has it."""
    if model.takes_masks:
        has_method = any(hasattr(wrapper, "action_masks") for wrapper in trial.wrappers)
        return "method" if has_method else "info"
    if model.has_maskable_scores and _refuses_masked_actions(trial):
        return "info"
    return "none"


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
