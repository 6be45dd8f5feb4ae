"""Users' functions as agents."""

from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from solitaire_env import EnvOptions, Rules

from .agent import Agent, Games, Masks, Observations
from .batches import unstack, without_empty_state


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
            actions = list(map(without_empty_state, map(self._function, unstack(observations), masks)))
        return actions
