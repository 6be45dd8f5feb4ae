"""The settings of an evaluation that differ from the defaults, which every report must state."""

import dataclasses
from typing import Any

from solitaire_env import EnvOptions
from solitaire_env.core.observations import OBSERVATIONS
from solitaire_env.core.options import MAX_EPISODE_STEPS

from ..search.planner import DEFAULT_NODES
from ..storage.results import TEXT_OPTIONS, VEC_WRAPPERS, WRAPPERS, Header

_DEFAULTS = dataclasses.asdict(EnvOptions()) | {
    "max_episode_steps": MAX_EPISODE_STEPS,
    "seed": 0,
    "nodes": DEFAULT_NODES,
    "value": None,
    WRAPPERS: None,
    VEC_WRAPPERS: None,
    **TEXT_OPTIONS,
}
_SOLVER_DEFAULTS = {"allow_repeats": True, "max_episode_steps": None, "nodes": None, "seconds": None}


def unusual_options(header: Header) -> dict[str, Any]:
    """Return the env options, step limit, wrappers and agent settings that differ from the defaults."""
    defaults = _DEFAULTS | {"menu_size": OBSERVATIONS[header.env.options.observation].menu_size}
    if header.agent is None:
        defaults |= _SOLVER_DEFAULTS
    settings = header.details | header.env.keywords
    return {key: value for key, value in settings.items() if key in defaults and value != defaults[key]}


def list_options(options: dict[str, Any]) -> str:
    return ", ".join(f"{key}={value!r}" for key, value in options.items())
