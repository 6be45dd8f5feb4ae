"""Users' functions as agents."""

from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from solitaire_env import EnvOptions, Rules

from .agent import Agent, Games, Masks, Observations
from .batches import unstack, without_empty_state
from .models import ModelAgent  # noqa: F401 (pickles of release 1.0.0 look for this class in this module)


class FunctionAgent(Agent):
    """Calls a user's function: once for the whole batch if `batched`, and otherwise once for each game."""

    def __init__(
        self, rules: Rules, options: EnvOptions, function: Callable[..., Any], batched: bool
    ) -> None:
        super().__init__(rules, options)
        self._function = function
        self._batched = batched

    def act(self, observations: Observations, masks: Masks, games: Games) -> ArrayLike:
        actions: ArrayLike
        if self._batched:
            actions = self._function(observations, masks)
        else:
            results = map(self._function, unstack(observations), masks)
            actions = [without_empty_state(result) for result in results]
        return actions
