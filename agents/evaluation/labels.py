"""The name and the details that a user gives to an agent."""

import dataclasses
import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from solitaire_env.engine.checks import InputError

from ..players.lookup import AgentSpec
from ..storage.results import USER_DETAILS

MAX_NAME = 200
MAX_DETAILS = 100_000  # characters of JSON


def labelled(spec: AgentSpec, name: str | None, details: Mapping[str, Any] | None) -> AgentSpec:
    """Return the spec with the user's name and details.

    The details are stored under a key of their own, so they cannot overwrite those that the evaluation
    records.
    """
    if name is not None:
        if not isinstance(name, str) or not name.strip() or len(name) > MAX_NAME:
            raise InputError(f"name must be text of 1 to {MAX_NAME} characters, not {name!r:.{MAX_NAME}}")
        spec = dataclasses.replace(spec, name=str(name))
    user_details = {} if details is None else _as_stored(details)
    if user_details:
        spec = dataclasses.replace(spec, details=spec.details | {USER_DETAILS: user_details})
    return spec


def _as_stored(details: Mapping[str, Any]) -> Any:
    """Convert the details to JSON and back, so that they equal the stored details when a file is resumed."""
    if not isinstance(details, Mapping):
        raise InputError(f"details must be a dict, not a {type(details).__name__}")
    try:
        text = json.dumps(details, default=_to_json_type, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"details must be storable as JSON: {error}") from None
    if len(text) > MAX_DETAILS:
        raise InputError(f"details are longer than the limit of {MAX_DETAILS:,} characters of JSON")
    return json.loads(text)


def _to_json_type(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a {type(value).__name__} is not text, a number, a list or a dict")
