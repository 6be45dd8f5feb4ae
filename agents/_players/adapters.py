"""Users' functions and MaskablePPO models as agents."""

import zipfile
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any, get_args

import numpy as np
from gymnasium.spaces import Discrete
from numpy.typing import ArrayLike

from solitaire_env import EnvOptions, Rules
from solitaire_env.engine._rulebook import action_table
from solitaire_env.engine._rules import describe_rules
from solitaire_env.envs._batch import observation_space
from solitaire_env.envs._options import ObservationKind

from .._environment import require_extra
from .._files import check_size
from .._weights import MAX_BYTES
from .agent import Agent, Games, Masks, Observations


class FunctionAgent(Agent):
    def __init__(
        self, rules: Rules, options: EnvOptions, function: Callable[..., Any], batched: bool
    ) -> None:
        super().__init__(rules, options)
        self._function, self._batched = function, batched

    def act(self, observations: Observations, masks: Masks, games: Games) -> ArrayLike:
        actions: ArrayLike
        if self._batched:
            actions = self._function(observations, masks)
        else:
            actions = list(map(self._function, observations, masks))
        return actions


class ModelAgent(Agent):
    def __init__(self, rules: Rules, options: EnvOptions, policy: Any) -> None:
        super().__init__(rules, options)
        self._policy = policy

    def act(self, observations: Observations, masks: Masks, games: Games) -> ArrayLike:
        actions, _ = self._policy.predict(observations, action_masks=masks != 0, deterministic=True)
        return np.asarray(actions)


def load_model(path: Path) -> Any:
    """Load an SB3 `.zip`. This unpickles, so the file can run code."""
    require_extra("train", "loading a MaskablePPO .zip")
    check_size(path, MAX_BYTES)
    if not zipfile.is_zipfile(path):
        raise ValueError(f"{path} is not a zip file")
    from sb3_contrib import MaskablePPO

    try:
        return MaskablePPO.load(path, device="cpu", custom_objects={"n_envs": 1})
    except (AssertionError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise ValueError(f"{path} is not a MaskablePPO model: {error}") from None


def options_for_model(policy: Any, rules: Rules) -> dict[str, Any]:
    """The env options that give the observation that a policy was trained on."""
    if policy.action_space != Discrete(len(action_table(rules))):
        raise ValueError(
            f"the model's actions, {policy.action_space}, are not those of {describe_rules(rules)}"
        )
    for observation, perfect in product(get_args(ObservationKind), (False, True)):
        options = {"observation": observation, "perfect_information": perfect}
        if policy.observation_space == observation_space(EnvOptions(**options)):
            return options
    raise ValueError("the model's observations are neither 'board' nor 'onehot'; wrap it in a function")
