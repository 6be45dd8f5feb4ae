"""The `Agent` interface."""

import traceback
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from solitaire_env import EnvOptions, Rules
from solitaire_env.engine.checks import InputError

Observations = NDArray[Any]
Masks = NDArray[np.int8]
Games = NDArray[np.int64]


class Agent(ABC):
    """An agent that needs the rules, or keeps state for each game. For any other, a function will do.

    For each batch of games, an evaluation builds one from the class or makes a deep copy of the instance.
    It is never told a deal number or the stock's order.
    """

    def __init__(self, rules: Rules, options: EnvOptions) -> None:
        self.rules, self.options = rules, options

    def start(self, game: int, seed: int) -> None:  # noqa: B027 (most agents need not know)
        """A game begins in the slot `game`. Draw all of its randomness from `seed`, and results repeat."""

    @abstractmethod
    def act(self, observations: Observations, masks: Masks, games: Games) -> ArrayLike:
        """Choose an allowed action for each row.

        Args:
            observations: Shape (n, observation size). Under wrappers, a batch of their observations.
            masks: Shape (n, actions).
            games: Shape (n,): each row's slot, as given to `start`. Rows change places as games end.
        """


class AgentError(InputError):
    """An agent failed, or returned something that is not an allowed action."""


@contextmanager
def reporting_agent_errors(is_users: bool = True, role: str = "agent") -> Iterator[None]:
    """Report an exception in a user's code in one line, with the place where it arose."""
    try:
        yield
    except Exception as error:
        if not is_users or isinstance(error, AgentError):  # A bug of ours keeps its traceback.
            raise
        frames = traceback.extract_tb(error.__traceback__)
        own = [
            frame for frame in frames if "site-packages" not in frame.filename and frame.filename[0] != "<"
        ]
        place = (own or frames)[-1]
        raise AgentError(f"the {role} raised {error!r} in {place.filename}, line {place.lineno}") from error
